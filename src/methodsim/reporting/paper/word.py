"""A table as a Word document.

Every run writes one, and a sweep's can have thousands of rows, so the few parts of the file are
written as text: building them through python-docx takes far longer.
"""

from __future__ import annotations

import html
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING

from methodsim.reporting.paper.markdown import one_line

if TYPE_CHECKING:
    from methodsim.reporting.paper.table import PaperTable

DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
SCHEMAS = "http://schemas.openxmlformats.org"
OFFICE = "application/vnd.openxmlformats"
FIXED_PARTS = {
    "[Content_Types].xml": (
        f'<Types xmlns="{SCHEMAS}/package/2006/content-types">'
        f'<Default Extension="rels" ContentType="{OFFICE}-package.relationships+xml"/>'
        '<Default Extension="xml" ContentType="application/xml"/>'
        '<Override PartName="/word/document.xml" '
        f'ContentType="{OFFICE}-officedocument.wordprocessingml.document.main+xml"/></Types>'
    ),
    "_rels/.rels": (
        f'<Relationships xmlns="{SCHEMAS}/package/2006/relationships">'
        '<Relationship Id="rId1" Target="word/document.xml" '
        f'Type="{SCHEMAS}/officeDocument/2006/relationships/officeDocument"/></Relationships>'
    ),
}
# Lengths are in twentieths of a point. The page is A4, and a letter is that of 10-point Times.
PAGE, MARGIN, LETTER, PADDING = (11906, 16838), 1134, 105, 300
RULE = 'w:val="single" w:sz="6" w:space="0" w:color="000000"'


def write(table: PaperTable, path: Path) -> None:
    with zipfile.ZipFile(path, "w") as file:
        for name, text in (FIXED_PARTS | {"word/document.xml": _document(table)}).items():
            # A ZipInfo has a fixed date, so that equal tables give equal files.
            file.writestr(zipfile.ZipInfo(name), DECLARATION + text, zipfile.ZIP_DEFLATED)


def _document(table: PaperTable) -> str:
    widths = [LETTER * letters + PADDING for letters in table.widths()]
    is_wide = sum(widths) > PAGE[0] - 2 * MARGIN
    page = PAGE[::-1] if is_wide else PAGE
    scale = min(1, (page[0] - 2 * MARGIN) / sum(widths))
    widths, size = [int(width * scale) for width in widths], max(int(20 * scale), 10)
    grid = "".join(f'<w:gridCol w:w="{width}"/>' for width in widths)
    margins = " ".join(f'w:{side}="{MARGIN}"' for side in ("top", "right", "bottom", "left"))
    note = _run("Note. ", 18, "<w:i/>") + _run(" ".join(table.notes), 18)
    return (
        f'<w:document xmlns:w="{SCHEMAS}/wordprocessingml/2006/main"><w:body>'
        f"{_paragraph(_run(table.caption, 22, '<w:i/>'), after=120)}"
        f'<w:tbl><w:tblPr><w:tblW w:w="{sum(widths)}" w:type="dxa"/>'
        f"<w:tblBorders><w:top {RULE}/><w:bottom {RULE}/></w:tblBorders>"
        '<w:tblLayout w:type="fixed"/><w:tblCellMar><w:left w:w="60" w:type="dxa"/>'
        '<w:right w:w="60" w:type="dxa"/></w:tblCellMar></w:tblPr>'
        f"<w:tblGrid>{grid}</w:tblGrid>{_head(table, size)}{_body(table, size)}</w:tbl>"
        f"{_paragraph(note, before=120)}"
        f'<w:sectPr><w:pgSz w:w="{page[0]}" w:h="{page[1]}" '
        f'w:orient="{"landscape" if is_wide else "portrait"}"/>'
        f'<w:pgMar {margins} w:header="567" w:footer="567" w:gutter="0"/></w:sectPr>'
        "</w:body></w:document>"
    )


def _head(table: PaperTable, size: int) -> str:
    rows, headings = [], list(table.headings())
    rule = f'<w:tcBorders><w:bottom {RULE}/></w:tcBorders><w:vAlign w:val="bottom"/>'
    for level, spans in enumerate(headings, 1):
        cells = [_cell(_paragraph(""))] * len(table.stubs)
        if level == len(headings):
            cells = [_cell(_paragraph(_run(stub, size)), rule) for stub in table.stubs]
        for text, span in spans:
            heading = _paragraph(_run(text, size), "center")
            cells.append(_cell(heading, f'<w:gridSpan w:val="{span}"/>{rule}'))
        rows.append(f"<w:tr><w:trPr><w:tblHeader/></w:trPr>{''.join(cells)}</w:tr>")
    return "".join(rows)


def _body(table: PaperTable, size: int) -> str:
    rows = []
    for labels, entries, starts_group in table.labelled():
        before = 120 if starts_group else 20
        cells = [_paragraph(_run(label, size), "left", before) for label in labels]
        cells += [_paragraph(_run(str(entry), size), "right", before) for entry in entries]
        rows.append(f"<w:tr><w:trPr><w:cantSplit/></w:trPr>{''.join(map(_cell, cells))}</w:tr>")
    return "".join(rows)


def _cell(paragraph: str, properties: str = "") -> str:
    return f"<w:tc><w:tcPr>{properties}</w:tcPr>{paragraph}</w:tc>"


def _paragraph(runs: str, side: str = "left", before: int = 20, after: int = 20) -> str:
    spacing = f'<w:spacing w:before="{before}" w:after="{after}"/>'
    return f'<w:p><w:pPr>{spacing}<w:jc w:val="{side}"/></w:pPr>{runs}</w:p>'


def _run(text: str, size: int, emphasis: str = "") -> str:
    """`size` is in half points."""
    font = '<w:rFonts w:ascii="Times New Roman" w:hAnsi="Times New Roman"/>'
    safe = html.escape(text if text.isprintable() else one_line(text), quote=False)
    properties = f'<w:rPr>{font}{emphasis}<w:sz w:val="{size}"/></w:rPr>'
    return f'<w:r>{properties}<w:t xml:space="preserve">{safe}</w:t></w:r>'
