"""Conditions, ranges, one factor at a time, swept options, and methods that skip cells."""

import re
from pathlib import Path

import pytest

import methodsim
from methodsim import InputError
from methodsim.engine.plans.project import make_plan


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plan(**entry):
    studies = {"reliability": {"methods": ["ols"], **entry}}
    return make_plan([], {"studies": studies}).studies["reliability"]


def levels(*names, **entry):
    return [tuple(cell.levels[name] for name in names) for cell in plan(**entry).cells]


def test_a_range_gives_the_cells_of_its_list():
    spelled = plan(design={"rho_X": [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7], "N": [20, 200, 2000]})
    ranges = {
        "rho_X": {"from": 0.1, "to": 0.7, "by": 0.1},
        "N": {"from": 20, "to": 2000, "length": 3, "log": True},
    }
    assert plan(design=ranges).cells == spelled.cells
    assert levels("N", design={"N": {"from": 20, "to": 50, "length": 4}}) == [
        (20,),
        (30,),
        (40,),
        (50,),
    ]


def test_one_at_a_time():
    design = {"N": [200, 100, 400], "rho_X": [1, 0.5]}
    assert levels("N", "rho_X", design=design, one_at_a_time=True) == [
        (100, 1),
        (200, 0.5),
        (200, 1),
        (400, 1),
    ]


TABLES = {
    "clean": "N,rho_X,beta\n100,0.5,1 2\n200,,1 2 3\n",
    "from R": '"","N","rho_X","beta"\n"1",1e+02,0.5,"1 2"\n"2",200,NA,"1 2 3"\n',
    "from Excel": "My conditions;;\n;;\nn;RHO_X;beta\n100;0,5;[1, 2]\n\n200;;[1, 2, 3]\n",
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_of_conditions_gives_the_cells_of_their_list(name):
    Path("c.csv").write_text(TABLES[name])
    listed = [{"N": 100, "rho_X": 0.5, "beta": [1, 2]}, {"N": 200, "beta": [1, 2, 3]}]
    found, expected = (plan(conditions=c, design={"rho_Y": [0.8, 1]}) for c in ("c.csv", listed))
    assert found.cells == expected.cells and len(found.cells) == 4
    assert found.swept == ["N", "beta", "rho_X", "rho_Y"] and "c.csv" in found.provenance["files"]


def test_a_method_skips_the_cells_that_it_cannot_fit():
    methods = [
        {"method": "ols", "exclude": [{"n_irrelevant": 40}]},
        {"method": "elastic_net", "options": {"penalties": 3}, "sweep": {"l1_ratio": [0.5, 1]}},
    ]
    design = {"N": 40, "n_irrelevant": [0, 40]}
    agg = methodsim.run(
        "reliability", methods=methods, design=design, replicates=2, cores=1
    ).perf_agg
    nets = ["elastic_net (l1_ratio=0.5)", "elastic_net (l1_ratio=1)"]
    assert agg.method.tolist() == [*nets, "ols", *nets] and agg.n.tolist() == [2] * 5


BAD = [
    ({"design": {"N": {"from": 20, "to": 50}}}, "either `by` or `length`"),
    ({"design": {"N": {"from": 20, "to": 1e9, "by": 1}}}, "more than 10,000 levels"),
    ({"design": {"N": {"from": 20, "to": 50, "step": 5}}}, "unknown key 'step'"),
    ({"conditions": [{"N": 50}, {"N": 50}]}, "is repeated"),
    ({"conditions": [{"n": 50}]}, "Did you mean 'N'?"),
    ({"conditions": [{"N": 50}], "design": {"N": 60}}, "also in `design`"),
    ({"conditions": "nowhere.csv"}, "no file 'nowhere.csv'"),
    ({"common_random_numbers": ["rho"]}, "Did you mean 'rho_"),
    (
        {"methods": [{"method": "sem", "sweep": {"reliabilty": [0.5]}}]},
        "Did you mean 'reliability'?",
    ),
    (
        {"methods": [{"method": "ols", "exclude": [{"N": 50}]}], "design": {"N": [50, 60]}},
        "every method skips",
    ),
    ({"methods": ["mine.py:fit"]}, "no file 'mine.py'"),
    ({"alpha": 5}, "alpha is 5"),
    ({"reference": "sem"}, "unknown method 'sem'"),
]


@pytest.mark.parametrize(("entry", "message"), BAD, ids=[message for _, message in BAD])
def test_a_mistake_is_named(entry, message):
    with pytest.raises(InputError, match=re.escape(message)):
        plan(**entry)
