"""An edit changes the keys of exactly the stages that it can affect."""

from pathlib import Path

import numpy as np
import pytest

from methodsim.engine.dependencies import keys
from methodsim.engine.dependencies.notes import Notes
from methodsim.engine.plans.project import make_plan

STUDY = '''
"""A study as people write them."""
import importlib
from functools import cache, partial

import numpy as np
import lib.est
import tools
from tools import centre as middle, spread

from methodsim import Dataset, Method, Metric, Settings, Study

TITLE = "Location"
SHIFT = 0.0
LIMITS = {"low": 1}
SAME = LIMITS
SAME["low"] = 2
tools.TRIM = 2


class Cell(Settings):
    size: int = 5

    @property
    def half(self):
        return self.size // 2


def simulate(cell, rng):
    return rng.normal(size=cell.size) + SHIFT


def plain(x, cell, rng):
    """The mean."""
    return {"m": middle(x)}


def trimmed(x, cell, rng):
    return {"m": tools.trimmed(x)}


def packaged(x, cell, rng):
    return {"m": lib.est.estimate(x)}


def named(x, cell, rng):
    return {"m": importlib.import_module("late").value}


def limited(x, cell, rng):
    return {"m": LIMITS["low"]}


def double(x):
    return 2 * x


def formula(x, cell, rng):
    return {"m": len("y ~ double(x)")}


def scaled(by):
    return lambda x, cell, rng: {"m": by * x.mean()}


def powered(x, cell, rng, power):
    return {"m": (x**power).mean()}


@cache
def table():
    return 7


def score(output, truth, cell):
    return output


methods = {f.__name__: f for f in (plain, trimmed, packaged, named, limited, formula)}
methods["scaled"] = scaled(3)
methods["powered"] = partial(powered, power=2)
methods |= {"first": lambda x, c, r: {"m": x[0]}, "cached": lambda x, c, r: {"m": table()}}
study = Study(title=TITLE, factors=Cell, simulate=simulate, methods=methods, score=score)

if __name__ == "__main__":
    SHIFT = 5
    print("hello")
'''
FILES = {
    "study.py": STUDY,
    "tools.py": (
        "TRIM = 1\n"
        "def centre(x):\n    return x.mean()\n"
        "def spread(x):\n    return x.std()\n"
        "def trimmed(x):\n    return x[TRIM:].mean()\n"
    ),
    "lib/__init__.py": "import numpy\nnumpy.seterr(all='warn')\nVERSION = 1\n",
    "lib/est.py": "from . import base\ndef estimate(x):\n    return getattr(base, 'one')()\n",
    "lib/base.py": "def one():\n    return 1\n",
    "late.py": "value = 3\n",
}
EDITS = [
    ("study.py", '"Location"', '"Another title"', ""),
    ("study.py", "SHIFT = 5", "SHIFT = 6", ""),
    ("study.py", '"""The mean."""', '"""The average."""  # a comment', ""),
    ("study.py", "def plain(x, cell, rng):", "def plain(x: np.ndarray, cell, rng) -> dict:", ""),
    ("study.py", "    size: int = 5\n", "    size: int = 5\n    skew: float = 0\n", ""),
    ("study.py", "centre as middle, spread", "centre as middle", ""),
    ("study.py", 'methods["scaled"] =', 'methods["new"] = double\nmethods["scaled"] =', ""),
    ("tools.py", "x.std()", "x.var()", ""),
    ("lib/__init__.py", "VERSION = 1", "VERSION = 2", ""),
    ("study.py", "SHIFT = 0.0", "SHIFT = 1.0", "simulate"),
    ("study.py", "// 2", "// 3", "simulate"),
    ("lib/__init__.py", "'warn'", "'raise'", "simulate"),
    ("study.py", "    return output", "    return dict(output)", "score"),
    ("tools.py", "    return x.mean()", "    return x.sum()", "plain"),
    ("study.py", "centre as middle, spread", "spread as middle", "plain"),
    ("study.py", "tools.TRIM = 2", "tools.TRIM = 3", "trimmed"),
    ("lib/base.py", "return 1", "return 2", "packaged"),
    ("late.py", "3", "4", "named"),
    ("study.py", 'SAME["low"] = 2', 'SAME["low"] = 3', "limited"),
    ("study.py", "2 * x", "3 * x", "formula"),
    ("study.py", "scaled(3)", "scaled(4)", "scaled"),
    ("study.py", "power=2", "power=3", "powered"),
    ("study.py", "x[0]", "x[1]", "first"),
    ("study.py", "return 7", "return 8", "cached"),
]


def keys_now(kind="study.py", **entry):
    plan = make_plan([], {"studies": {"s": {"kind": kind, **entry}}}).studies["s"]
    plan = keys.resolve(plan, Notes(plan))
    cell = plan.cells[0]
    fits = {plan.fits[name].title: found for name, found in cell.keys.items()}
    return cell.key, fits


def affected(before, after):
    if before[0] != after[0]:
        return "simulate"
    refitted = [name for name in before[1] if before[1][name].outputs != after[1][name].outputs]
    rescored = any(before[1][name].scores != after[1][name].scores for name in before[1])
    return " ".join(refitted) or ("score" if rescored else "")


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write_files(files):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)

    with np.errstate():  # the studies below change it
        yield write_files


@pytest.mark.parametrize(("file", "old", "new", "expected"), EDITS, ids=[e[2][:30] for e in EDITS])
def test_an_edit_redoes_what_it_can_affect(write, file, old, new, expected):
    write(FILES)
    before = keys_now()
    assert FILES[file].count(old) == 1
    write({file: FILES[file].replace(old, new)})
    assert affected(before, keys_now()) == expected


SHORT = """
from methodsim import Study
{code}
study = Study(factors={{"size": 5}}, simulate=simulate, methods={{"fit": fit}})
"""
SIMULATE = "def simulate(cell, rng):\n    return 1.0\n"
FIT = "def fit(x, cell, rng):\n    return {'m': %s}\n"
HIDDEN = {
    "both functions in a helper": (
        "import est\nfrom est import *\nest.TRIM = 111",
        SIMULATE + "TRIM = 1\n" + FIT % "TRIM",
    ),
    "a function that sets a global": (
        SIMULATE + FIT % "K" + "def setup(k):\n    global K\n    K = k\n_ = setup(111)",
        "",
    ),
    "a list that grows": (
        SIMULATE + FIT % "len(L)" + "L = []\nfor i in range(111):\n    L.append(i)",
        "",
    ),
    "a shared generator": (
        "import random\nR = random.Random(1)\nA = R.sample(range(999), 111)\nB = R.random()\n"
        + SIMULATE
        + FIT % "B",
        "",
    ),
    "a registry": (
        SIMULATE
        + FIT % "R['f']()"
        + "R = {}\ndef add(f):\n    R['f'] = f\n@add\ndef f():\n    return 111",
        "",
    ),
    "globals()": (SIMULATE + FIT % "globals()['f']()" + "def f():\n    return 111", ""),
    "a decorator": (
        SIMULATE + "def plus(f):\n    return lambda *a: {'m': 111}\n@plus\n" + FIT % "1",
        "",
    ),
    "a class": (
        SIMULATE
        + "class A:\n    k = 111\nclass B(A):\n"
        + "    def __call__(self, x, cell, rng):\n        return {'m': self.k}\nfit = B()",
        "",
    ),
    "an object's state": (
        SIMULATE
        + "class B:\n    def __init__(self, k):\n        self.k = k\n"
        + "    def go(self, x, cell, rng):\n        return {'m': self.k}\nfit = B(111).go",
        "",
    ),
    "a default": (SIMULATE + "K = 111\ndef fit(x, cell, rng, k=K):\n    return {'m': k}", ""),
    "a comprehension's namesake": (SIMULATE + "k = 111\n" + FIT % "[k for k in (1, 2)][0] + k", ""),
    "a condition": (
        SIMULATE + FIT % "K" + "FAST = 111\nif FAST > 200:\n    K = 1\nelse:\n    K = 2",
        "",
    ),
    "numba": (SIMULATE + FIT % "f()" + "import numba\n@numba.njit\ndef f():\n    return 111", ""),
}


@pytest.mark.parametrize("way", HIDDEN)
def test_code_counts_however_it_is_reached(write, way):
    code, helper = HIDDEN[way]
    write({"study.py": SHORT.format(code=code), "est.py": helper})
    before = keys_now()
    write({"study.py": SHORT.format(code=code.replace("111", "222"))})
    assert affected(before, keys_now()) in ("fit", "simulate")


def test_a_global_that_is_set_as_the_study_is_put_together(write):
    code = SIMULATE + FIT % "K" + "def setup(k):\n    global K\n    K = k\n    return fit"
    text = SHORT.format(code=code).replace('"fit": fit', '"fit": setup(1)')
    write({"study.py": text})
    before = keys_now()
    write({"study.py": text.replace("setup(1)", "setup(2)")})
    assert affected(before, keys_now()) == "fit"


def test_a_new_factor_counts_where_the_cell_is_used_whole(write):
    text = SHORT.format(code=SIMULATE + FIT % "len(dict(cell))")
    write({"study.py": text})
    before = keys_now()
    write({"study.py": text.replace('"size": 5', '"size": 5, "sd": 1')})
    assert affected(before, keys_now()) == "fit"


def test_declared_inputs_and_paths_among_levels_and_options(write):
    text = SHORT.format(code=SIMULATE + "def fit(x, cell, rng, table='t.csv'):\n    return {}")
    text = text.replace('{"size": 5}', '{"source": "a.csv"}, inputs=["extra"]')
    write({"study.py": text, "a.csv": "1", "b.csv": "1", "t.csv": "1", "extra/x.bin": "1"})
    for file, expected in {
        "b.csv": "",
        "a.csv": "simulate",
        "t.csv": "fit",
        "extra/y": "simulate",
    }.items():
        before = keys_now()
        write({file: "2"})
        assert affected(before, keys_now()) == expected, file


def test_keys_do_not_depend_on_where_the_project_is(write, tmp_path, monkeypatch):
    found = []
    for place in ("here", "some/where else"):
        (tmp_path / place).mkdir(parents=True)
        monkeypatch.chdir(tmp_path / place)
        write(FILES)
        found.append(keys_now())
    assert found[0] == found[1]


def test_a_built_in_study_rests_on_its_estimators_not_on_their_wording():
    plan = make_plan([], {"studies": {"ega": {"methods": ["ega", "kaiser"]}}}).studies["ega"]
    parts = {file for fit in plan.fits.values() for file in fit.code.parts}
    assert "methodsim/ega/network/kernels.py" in parts
    assert not [
        file for file in parts if "figures" in file or "reporting" in file or "/cfa/" in file
    ]
