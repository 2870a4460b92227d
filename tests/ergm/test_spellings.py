"""Terms as R's users write them. The values are from ergm 4.12, on a constructed network."""

import json
from pathlib import Path

import numpy as np
import pytest

from methodsim import ergm
from methodsim.core.errors import InputError

TIES = np.fromfunction(lambda i, j: ((i * i + 2 * j + i * j) % 5 < 3) & (i != j), (6, 6))
NODES = {"g": list("bacaba"), "x": [1, 2, 5, 2, 7, 1]}
FROM_R = {
    'nodematch("g", diff=FALSE)': {"nodematch.g": 5},
    'nodematch("g", F)': {"nodematch.g": 5},
    "nodematch(~g, diff=TRUE)": {"nodematch.g.a": 4, "nodematch.g.b": 1, "nodematch.g.c": 0},
    'nodematch("g", TRUE, levels=c(3, 1))': {"nodematch.g.c": 0, "nodematch.g.a": 4},
    'nodematch("g", diff=T, keep=2)': {"nodematch.g.b": 1},
    'nodefactor("g", levels=-1)': {"nodefactor.g.b": 10, "nodefactor.g.c": 3},
    'nodefactor("g", levels=TRUE)': {
        "nodefactor.g.a": 17,
        "nodefactor.g.b": 10,
        "nodefactor.g.c": 3,
    },
    'nodefactor("g", levels=-(1:2))': {"nodefactor.g.c": 3},
    'nodeifactor("g", base=2)': {"nodeifactor.g.a": 10, "nodeifactor.g.c": 1},
    'nodeifactor("g", base=0)': {"nodeifactor.g.a": 10, "nodeifactor.g.b": 4, "nodeifactor.g.c": 1},
    'nodeofactor("g", levels=c("c", "a"))': {"nodeofactor.g.c": 2, "nodeofactor.g.a": 7},
    'nodefactor("x", levels=I(c(2, 5)))': {"nodefactor.x.2": 11, "nodefactor.x.5": 3},
    'nodefactor("x", levels=2)': {"nodefactor.x.2": 11},
    "absdiff(~x, pow=1)": {"absdiff.x": 31},
    'diff("x", pow=1, dir="t-h", sign.action="identity")': {"diff.t-h.x": 13},
    'nodemain("x")': {"nodecov.x": 77},
    "istar(k=2L)": {"istar2": 15},
    "ostar(seq(1, 2))": {"ostar1": 15, "ostar2": 16},
    "idegree(2:1, by=NULL)": {"idegree2": 0, "idegree1": 2},
    "mutual(same=NULL)": {"mutual": 3},
    "edges()": {"edges": 15},
    "gwesp(0.5, TRUE, cutoff=10)": {"gwesp.OTP.fixed.0.5": 14.5156341635},
    'dgwesp(fixed=TRUE, decay=0.5, type="OTP")': {"gwesp.OTP.fixed.0.5": 14.5156341635},
}


@pytest.mark.parametrize("term", FROM_R)
def test_a_spelling_means_what_it_means_in_r(term):
    found = ergm.statistics(TIES, term, NODES).iloc[0]
    assert list(found.index) == list(FROM_R[term])
    assert found.to_dict() == pytest.approx(FROM_R[term])


@pytest.mark.parametrize("case", json.loads(Path(__file__).with_name("options.json").read_text()))
def test_every_option_on_simulated_networks(case):
    nodes, covariates = {"g": case["g"], "x": case["x"]}, {"w": case["w"]}
    for term, expected in case["stats"].items():
        found = ergm.statistics(case["y"], term, nodes, case["directed"], covariates=covariates)
        assert list(found) == list(expected)
        assert found.iloc[0].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize("term", ["ttriple(", "ctriple(", "istar(2, ", "odegree(2, homophily=T, "])
def test_levels_that_are_left_out_do_not_count(term):
    """ergm 4.12 counts them as one further level in these terms."""
    ties, nodes = 1 - np.eye(6), {"g": list("aaabbb")}
    both, one = (ergm.statistics(ties, f"{term}'g'{x})", nodes, True) for x in ("", ", levels=2"))
    assert both.iat[0, 0] == 2 * one.iat[0, 0] > 0


def test_homophily_by_level_is_the_log_odds_within_each_level():
    nodes = {"g": list("aaabbb")}
    same = np.equal.outer(nodes["g"], nodes["g"])
    shares = np.array([TIES[~same].mean(), TIES[:3, :3].sum() / 6, TIES[3:, 3:].sum() / 6])
    between, *within = np.log(shares / (1 - shares))
    found = ergm.fit(TIES, "edges + nodematch('g', diff=TRUE)", nodes).params
    assert found.tolist() == pytest.approx([between, *(within - between)])


@pytest.mark.parametrize(
    ("levels", "message"), [("'d'", "no level 'd'"), ("4", "only 3 level"), ("-(1:3)", "all its")]
)
def test_levels_that_are_not_there(levels, message):
    with pytest.raises(InputError, match=message):
        ergm.statistics(TIES, f"nodefactor('g', levels={levels})", NODES)
