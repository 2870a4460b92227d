import numpy as np
import pytest

from methodsim.mixed.estimation import blocks, rotation
from methodsim.mixed.simulation import Cell, draw, layout


@pytest.fixture
def compute(monkeypatch):
    """From now on, fit in one of the ways that only large designs would take."""

    def compute(way):
        def forced(covariance, n_fixed):
            terms, count = list(range(len(covariance.terms))), way != "rotated"
            inner, outer = terms[count:], terms[:count]
            width = (
                n_fixed + 1 + sum(len(t.group) * len(t.effects) for t in covariance.terms[:count])
            )
            turned = rotation.rotate(covariance, inner, width) if way != "absorbed" else None
            return blocks._split(covariance, inner, outer, width, turned)

        monkeypatch.setattr(blocks, "_cheapest", forced)

    return compute


@pytest.fixture
def balanced():
    """A simulated trial: 3 varieties in 6 blocks over 4 weeks, with a covariate."""
    rng = np.random.default_rng(5)
    frame = layout(18, 3, 4).rename(columns={"treatment": "variety", "time": "week"})
    frame["x"] = rng.uniform(1, 3, len(frame))
    frame["y"] = 20 + draw(Cell(plots=18, treatments=3, times=4, effect=1, heterogeneity=3), rng)
    frame["y"] += frame["x"] + 0.5 * rng.standard_normal(18).repeat(4) * frame["week"]
    return frame.assign(variety=frame["variety"].map("V{}".format))


@pytest.fixture
def trial(balanced):
    """The same, less a tenth of its rows."""
    return balanced.sample(frac=0.9, random_state=2).sort_index()
