"""Means under nested fixed factors, against emmeans and plain averages."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from methodsim import mixed

CASES = json.loads((Path(__file__).parent / "data/hierarchy.json").read_text())


@pytest.mark.parametrize("blocks", ["site/block", "site + block", "site:block", "block %in% site"])
def test_blocks_with_labels_of_their_own(read, blocks):
    fit = mixed.fit(f"y ~ {blocks} + gen + (1|site:gen)", read("nested_blocks"))
    table = fit.means("gen").table
    np.testing.assert_allclose(table["mean"], [5.598889, 5.954444, 6.233333, 7.025556], atol=1e-6)
    np.testing.assert_allclose(table[["se", "df"]], [[0.189244, 6]] * 4, atol=1e-5)


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['factor']} in {case['terms']}")
def test_means_are_emmeans(read, case):
    fit = mixed.fit(f"y ~ {case['terms']}", read("hierarchy"))
    table = fit.means(case["factor"], case["by"]).table
    np.testing.assert_allclose(table[["mean", "se"]].T, [case["mean"], case["se"]], atol=1e-6)


def test_each_level_shares_its_weight_among_those_inside_it(read):
    data = read("hierarchy")
    blocks = data.groupby(["region", "site", "block"])["y"].mean()
    expected = blocks.groupby(["region", "site"]).mean().groupby("region").mean()
    for terms in ("region/s/b", "block + region + site", "region/site/b"):
        fit = mixed.fit(f"y ~ {terms}", data)
        np.testing.assert_allclose(fit.means("region").table["mean"], expected)
        assert fit.pairwise("region")["estimate"].item() == pytest.approx(-np.diff(expected)[0])


def test_only_levels_that_exist_are_compared(read):
    data = read("hierarchy")
    sizes = data.groupby("site")["block"].nunique()
    own, reused = mixed.fit("y ~ site/block", data), mixed.fit("y ~ site/b", data)
    pairs = own.pairwise("block", by="site")
    assert pairs.groupby("site").size().tolist() == (sizes * (sizes - 1) // 2).tolist()
    np.testing.assert_allclose(reused.pairwise("b", by="site")["p"], pairs["p"])
    blocks = data.groupby("block")["y"].mean()
    np.testing.assert_allclose(own.means("block").table.set_index("block")["mean"], blocks)
    assert list(reused.means("b").table.columns[:3]) == ["site", "b", "mean"]
    assert own.pairwise("site", by="block").empty
    np.testing.assert_allclose(own.means("site", by="block").table["mean"], blocks)


def test_a_control_beside_a_factorial():
    cells = [("control", "0", "none")] + [("treated", d, p) for d in "12" for p in "AB"]
    data = pd.DataFrame(cells * 3, columns=["kind", "dose", "product"])
    data["y"] = np.random.default_rng(0).standard_normal(15)
    fit = mixed.fit("y ~ kind/(dose*product)", data)
    for name in ("kind", "dose", "product"):
        np.testing.assert_allclose(fit.means(name).table["mean"], data.groupby(name)["y"].mean())


def test_an_empty_cell_of_crossed_parents_still_has_no_mean(read):
    data = read("hierarchy").query("not (region == 'R1' and family == 'F1')")
    fit = mixed.fit("y ~ region*family/b", data.query("not (region == 'R1' and b == 'B2')"))
    with pytest.warns(UserWarning, match="mean of region R1"):
        assert fit.means("region").table["mean"].isna().tolist() == [True, False]


def test_nesting_in_the_labels_gives_the_nested_tests(read):
    data = read("hierarchy")
    written, implied = (mixed.fit(f"y ~ {t} + gen", data) for t in ("site/b", "site + block"))
    np.testing.assert_allclose(implied.anova().loc["site"], written.anova().loc["site"])


def test_the_analysis_compares_blocks_within_sites(run, read):
    tables, _ = run(read("hierarchy"), fixed="site/block + gen", means=None, alpha=0.9)
    assert len(tables["means_block_by_site"]) == read("hierarchy")["block"].nunique()
    assert tables["means_gen"]["mean"].notna().all()
