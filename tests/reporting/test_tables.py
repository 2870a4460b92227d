"""Tables for a paper, and the methods text."""

import shutil
import subprocess

import docx
import numpy as np
import pytest

import methodsim
from methodsim import InputError, NotConverged, Study
from methodsim.core.presentation import TableEntry
from methodsim.reporting.paper import arranging

pytestmark = pytest.mark.xdist_group("report")
AWKWARD = r"[a] 5% & $x_1^2$ #{b} \input{c} <i>|*d*"


@pytest.fixture(scope="module")
def table(swept):
    style = {"order": ["exact"], "labels": {"bold": AWKWARD, "sd": "σ²"}}
    style["levels"] = {"effect": {0: "none", 1.0: "≥ large"}}
    return swept.table(["reject", "coverage"], rows="effect", columns="method", **style)


def test_every_entry_is_its_cells_value_with_its_marks(swept, table):
    assert table.stubs == ["N", "σ²", "effect"] and len(table.rows) == 12
    assert [key[1] for key in table.columns] == ["exact", AWKWARD] * 2
    perf = swept.perf_agg.set_index(["N", "sd", "effect", "method"])
    effects = {"none": 0, "0.5": 0.5, "≥ large": 1}
    for (n, sd, effect), entries in zip(table.rows, table.entries, strict=True):
        for method, entry in zip(["exact", "bold"], entries, strict=False):
            row = perf.loc[int(n), float(sd), effects[effect], method]
            rounding = 0.5001 * 10 ** -len(entry.value.partition(".")[2])
            assert float(entry.value) == pytest.approx(row.reject, abs=rounding)
            assert float(entry.se) == pytest.approx(row.reject_se, abs=rounding)
            assert ("*" in entry.marks) == (row.reject_bradley in ("above", "below"))
            assert ("†" in entry.marks) == (row.reject_n < 60)
    notes = " ".join(table.notes)
    assert "90% intervals" in notes and "0.025 to 0.075, 0.85 to 0.95" in notes


def test_digits_are_those_that_the_se_justifies():
    values, errors = np.array([[0.04871, 0.9995, 0.51234, 1234.56], [0.0048, 4e-4, 0.006, 30]])
    entries = arranging._entries(values, errors, np.array([""] * 4), TableEntry())
    assert list(map(str, entries)) == [
        "0.049 (0.005)",
        "1.000 (<0.001)",
        "0.512 (0.006)",
        "1235 (30)",
    ]


def test_factors_in_columns_and_ses_in_a_note(swept):
    at = {"sd": 1, "effect": [0, 1], "method": "exact"}
    found = swept.table("ratio.bias", "N", "effect", at=at, se="note", digits=4)
    rows = swept.estimates_agg.query("sd == 1 and effect != 0.5 and method == 'exact'")
    assert found.columns == [("effect = 0",), ("effect = 1",)]
    printed = found.to_frame().to_numpy().ravel()
    assert [float(x.replace("−", "-")) for x in printed] == rows.bias.round(4).tolist()
    assert f"at most {rows.bias_se.max():.2g}." in repr(found) and "Method: exact." in found.notes


def test_a_study_without_factors_and_a_cell_without_a_fit():
    def fit(x, cell, rng):
        if getattr(cell, "N", 0) == 1:
            raise NotConverged("too few")
        return {"first": x}

    for factors, design in (({}, {}), ({"N": 1}, {"N": [1, 2]})):
        study = Study(factors=factors, simulate=lambda cell, rng: 1.5, methods={"fit": fit})
        results = methodsim.run(study, design=design, replicates=2, cores=1, progress=False)
        assert results.plot().axes and str(results.table().entries[-1][0]) == "1.500 (0.000)"
    assert str(results.table().entries[0][0]) == "–†"


def test_labels_stay_text_in_word_and_markdown(table, tmp_path):
    table.to_docx(tmp_path / "t.docx")
    (found,) = docx.Document(tmp_path / "t.docx").tables
    assert [cell.text for cell in found.rows[1].cells] == [*table.stubs, *["exact", AWKWARD] * 2]
    assert [cell.text for cell in found.rows[-1].cells][3:] == list(map(str, table.entries[-1]))
    assert r"\[a\] 5% \& \$x_1\^2\$ #{b} \\input{c} \<i\>\|\*d\*" in table.to_markdown()
    assert "<i>" not in table._repr_html_()


@pytest.mark.skipif(not shutil.which("pdftotext") or not shutil.which("pdflatex"), reason="no TeX")
def test_the_latex_compiles_and_prints_the_labels(swept, table, tmp_path):
    table.to_latex(tmp_path / "short.tex")
    long = swept.table(["reject", "bias"], ["measure", "method"], [], labels={"bold": AWKWARD})
    assert "longtable" in swept.table(["reject", "bias", "rmse", "power"], "measure").to_latex(
        tmp_path / "long.tex"
    )
    long.to_latex(tmp_path / "rows.tex")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,longtable,graphicx}"
        r"\begin{document}\input{short}\input{rows}\input{long}\end{document}"
    )
    for command in ("pdflatex -halt-on-error paper.tex", "pdftotext paper.pdf"):
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    text = (tmp_path / "paper.txt").read_text()
    assert all(part in text for part in ["[a] 5% &", "#{b}", r"\input{c}", "*d*", "≥ large"])


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"measures": "covrage"}, "no measure 'covrage'. Did you mean 'coverage'"),
        ({"rows": "n"}, "'n' is not a factor. Did you mean 'N'"),
        ({"rows": "N", "columns": "N"}, "more than one place"),
        ({"at": {"N": 6}}, "'6' is not a level of N"),
        ({"se": "below"}, "'brackets', 'note' or 'none'"),
        ({"labels": {"exat": "E"}}, "nothing called 'exat'. Did you mean 'exact'"),
        ({"labels": {"exact": "bold"}}, "the same label"),
        ({"order": ["blod"]}, "Did you mean 'bold'"),
        ({"levels": {"sd": {3: "wide"}}}, "'3' is not a level of sd"),
    ],
)
def test_a_mistake_is_named(swept, arguments, message):
    with pytest.raises(InputError, match=message):
        swept.table(**arguments)


def test_the_methods_text_tells_what_ran(swept):
    text, bold = swept.styled(labels={"exact": "*z*"}).methods_text(), swept.perf_agg.iloc[::2]
    headings = [line[3] for line in text.splitlines() if line.startswith("## ")]
    assert "".join(headings[:5]) == "ADEMP"
    for said in (
        "12 cells",
        "60 replicates (720 in all)",
        "differ only in effect share their seeds",
        f"For bold, {bold.n_failed.sum()} of 720 fits were left out",
        f"The {(bold.n - bold.reject_n).sum()} missing p-values",
        "true in 4 of the 12 cells",
        "α = 0.05 and 0.01",
        "90% intervals",
        "The seed was 2027",
        f"numpy {np.__version__}",
        "Bradley, J. V. (1978)",
        r"**\*z\*.**",
    ):
        assert said in text
    assert "Snakemake" not in text
