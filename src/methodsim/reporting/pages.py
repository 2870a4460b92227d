"""Write a report's parts to results/NAME/, and the index of all reports."""

from __future__ import annotations

import base64
import json
import platform
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from methodsim.core.files import read_json, write_json, write_text
from methodsim.core.paths import HEADLINE
from methodsim.plotting.style import DPI, save
from methodsim.reporting.csv import write_csv
from methodsim.reporting.parts import Note, Part, Plot, Table
from methodsim.reporting.text import is_words, plain, readable, with_index

if TYPE_CHECKING:
    from methodsim.engine.plan import AnalysisPlan, StudyPlan

PAGE_ROWS = 1000
TERMINAL_ROWS = 12
TERMINAL_WIDTH = 110
PIXELS_PER_INCH = 115
WRITTEN = "data/{name}/written.json"

_templates = Environment(
    loader=PackageLoader("methodsim.reporting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def _withdraw(name: str) -> None:
    """Delete the tables and figures that the last report of this name wrote."""
    if (record := Path(WRITTEN.format(name=name))).is_file():
        for file in read_json(record):
            Path("results", name, file).unlink(missing_ok=True)
        record.unlink()


def publish(
    plan: StudyPlan | AnalysisPlan,
    title: str,
    parts: Sequence[Part],
    config: dict[str, Any],
    seconds: dict[str, float],
) -> None:
    folder = Path("results", plan.name)
    tables = [part for part in parts if isinstance(part, Table) and part.name]
    plots = [(part.name, part.figure) for part in parts if isinstance(part, Plot) and part.figure]
    files = [f"{table.name}.csv" for table in tables]
    files += [f"{name}.{ending}" for name, _ in plots for ending in plan.formats]
    _withdraw(plan.name)
    write_json(WRITTEN.format(name=plan.name), files)
    for table in tables:
        write_csv(folder / f"{table.name}.csv", with_index(table.frame))
    for name, figure in plots:
        save(figure, str(folder / name), plan.formats)

    versions = {"methodsim": metadata.version("methodsim"), "python": platform.python_version()}
    provenance = {
        "format": 1,
        "name": plan.name,
        "title": title,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "config": config,
        **plan.provenance,
        "versions": versions | plan.provenance["versions"],
        "platform": f"{platform.system()} {platform.machine()}",
        "seconds": {stage: round(time, 3) for stage, time in seconds.items()},
    }
    page = _templates.get_template("report.html.jinja").render(
        title=title,
        blocks=[_block(part, folder) for part in parts if getattr(part, "shown", True)],
        further=[table for table in tables if not table.shown],
        provenance=provenance,
        config=json.dumps(config, indent=2, ensure_ascii=False),
    )
    write_json(folder / "provenance.json", provenance)
    write_text(
        HEADLINE.format(study=plan.name),
        _headline(": ".join(dict.fromkeys([plan.name, title])), parts),
    )
    write_text(folder / "report.html", page)


def write_index() -> None:
    """Link every report here, also those of other config files."""
    reports = []
    for file in sorted(Path("results").glob("*/provenance.json")):
        if file.with_name("report.html").is_file():
            reports.append(read_json(file) | {"name": file.parent.name})
    page = _templates.get_template("index.html.jinja").render(title="Reports", reports=reports)
    write_text("results/index.html", page)


def _block(part: Part, folder: Path) -> dict[str, Any]:
    if isinstance(part, Note):
        return {"kind": "note", "part": part, "title": part.title}
    if isinstance(part, Plot):
        png = (folder / f"{part.name}.png").read_bytes()
        # From the file's header, so that lettering is the same size in every figure.
        width = int.from_bytes(png[16:20]) * PIXELS_PER_INCH // DPI
        image = base64.b64encode(png).decode()
        return {"kind": "plot", "part": part, "title": "", "image": image, "width": width}
    shown = readable(with_index(_visible(part, PAGE_ROWS)))
    return {
        "kind": "table",
        "part": part,
        "title": part.title,
        "columns": list(shown.columns),
        "words": [is_words(column) for _, column in shown.items()],
        "rows": shown.to_numpy().tolist(),
        "total": len(part.frame),
    }


def _visible(table: Table, rows: int) -> pd.DataFrame:
    return table.frame.head(rows).drop(columns=list(table.hidden))


def _headline(title: str, parts: Sequence[Part]) -> str:
    lines = [title]
    for part in parts:
        if isinstance(part, Note) and part.warning:
            lines.append(f"Note: {part.text}")
        elif isinstance(part, Table) and part.headline:
            lines += _excerpt(part)
    # Labels from a user's file must not steer the terminal.
    return "".join(c if c.isprintable() or c == "\n" else " " for c in "\n".join(lines)) + "\n"


def _excerpt(table: Table) -> list[str]:
    """As much of a table as fits a terminal."""
    whole = _visible(table, TERMINAL_ROWS)
    shown = whole
    while max(map(len, plain(shown).split("\n"))) > TERMINAL_WIDTH and shown.shape[1] > 2:
        shown = shown.iloc[:, : -2 if str(shown.columns[-1]).endswith("_se") else -1]
    more = [f"{len(table.frame) - len(whole):,} more rows"] * (len(table.frame) > len(whole))
    more += ["more columns"] * (shown.shape[1] < whole.shape[1])
    return [plain(shown), *([f"(The report has {' and '.join(more)}.)"] if more else [])]
