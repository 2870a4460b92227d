import shutil

import pandas as pd
import pytest
from support import ROOT

from methodsim import concor
from methodsim.concor.analysis import analysis
from methodsim.concor.loading import Options, load
from methodsim.core.errors import InputError
from methodsim.stats.partitions import adjusted_rand_index

RAW = ROOT / "data/raw"
MATRIX = ",a,b,c\na,0,1,0\nb,0,0,1\nc,1,1,0\n"


def example():
    names = ("advice", "friendship")
    return {name: pd.read_csv(RAW / f"concor_{name}.csv", index_col=0) for name in names}


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(**texts):
        for name, text in texts.items():
            (tmp_path / f"{name}.csv").write_text(text)
        return [f"{name}.csv" for name in texts]

    return write


def test_the_example_end_to_end_from_an_edge_list_and_from_matrices(project):
    shutil.copytree(RAW, project.folder / "data/raw")
    project.configure((ROOT / "config/examples/concor_analysis.yaml").read_text()).run()
    for table in ("blocks", "relations", "block_density", "reduced", "agreement"):
        assert project.table("office", table).equals(project.table("office_matrices", table))
    assert len(project.files("results/office/*.png")) == 4

    joint, own = concor.fit(example(), 2), concor.fit(example()["advice"], 2)
    blocks = project.table("office", "blocks").set_index("node")
    assert blocks["block"].to_dict() == joint.blocks.to_dict()
    assert blocks["block in advice"].to_dict() == own.blocks.to_dict()
    assert "".join(map(str, blocks["block"])) == "542124331221223211331241"  # concorR 0.2.1's
    advice = project.table("office", "relations").set_index("relation").loc["advice"]
    expected = joint.rsquared["advice"], own.rsquared.item()
    assert (advice.R2, advice.R2_own) == pytest.approx(expected)
    assert pytest.approx(adjusted_rand_index(joint.blocks, own.blocks)) == advice.ARI
    rows = project.table("office", "reduced").query("relation == 'advice' and rule == 'density'")
    links = rows.pivot(index="from", columns="to", values="link")
    assert (links.to_numpy() == joint.reduced()["advice"].matrix.to_numpy()).all()


def test_a_workbook_with_a_relation_on_each_sheet(tmp_path):
    relations = example()
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        relations["advice"].to_excel(book, sheet_name="advice")
        relations["friendship"].iloc[::-1].to_excel(book, sheet_name="friendship")
    found, _ = load(Options(data=tmp_path / "book.xlsx", sheets=list(relations)))
    assert concor.fit(found, 2).summary() == concor.fit(relations, 2).summary()


def test_a_chosen_relation_with_weights_and_self_ties(files):
    (data,) = files(ties="kind,from,to,weight\nx,a,b,2\ny,b,c,0.5\ny,c,c,1\n")
    found, notes = load(Options(data=data, relation="kind", relations=["y"], directed=False))
    assert found.ties.tolist() == [[[0, 0, 0], [0, 0, 0.5], [0, 0.5, 0]]]
    assert "In y, 1 self-tie(s) were ignored." in notes


def test_a_warning_says_which_relation_it_is_about(files):
    (data,) = files(ties="relation,from,to\nring,a,b\nring,b,c\nring,c,a\nother,a,b\n")
    with pytest.warns(UserWarning) as caught:
        analysis.run(Options(data=data), 1)
    assert any("of ring alone: No split is determined" in str(w.message) for w in caught)


def test_one_relation_has_nothing_to_compare():
    parts = analysis.run(Options(data=RAW / "concor_advice.csv"), 1)
    tables = {part.name: part.frame for part in parts if hasattr(part, "frame")}
    assert tables["relations"].columns.tolist() == ["ties", "R2"]
    assert "agreement" not in tables


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        ({"m": MATRIX[:-8]}, {}, r"m.csv is not square: .* \(only in columns: c\)"),
        (
            {"m": MATRIX.replace("\nc", "\nd")},
            {},
            "m.csv .* disagree .only in rows: d; only in columns: c",
        ),
        (
            {"m": MATRIX, "k": MATRIX.replace("c", "d")},
            {},
            "m.csv and k.csv are on different nodes .only in m.csv: c; only in k.csv: d",
        ),
        ({"m": MATRIX}, {"directed": False}, "from 'a' to 'b' differs"),
        ({"m": MATRIX}, {"weight": "a"}, "are for edge lists"),
        ({"m": MATRIX}, {"sheets": ["x"]}, "not a workbook"),
        ({"m": MATRIX, "k": MATRIX}, {"sheets": ["x"]}, "needs one workbook"),
        ({"advice": MATRIX}, {"relations": ["advise"]}, "Did you mean 'advice'"),
        ({"m": "i,j\na,b\n"}, {}, "set `sender` and `receiver` to two of i, j"),
        (dict.fromkeys("mk", "relation,from,to\nx,a,b\n"), {}, "both give a relation 'x'"),
        (
            {"m": "relation,from,to\n" + "".join(f"r{i},a,b\n" for i in range(51))},
            {"directed": True},
            "is 50",
        ),
        ({}, {}, "names no file"),
    ],
)
def test_a_bad_file_is_named(files, texts, options, message):
    with pytest.raises(InputError, match=message):
        analysis.run(Options(data=files(**texts), **options), 1)
