import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from methodsim.ega.simulation import draw_items

HERE = Path(__file__).parent


@pytest.fixture
def simulated():
    def draw(N=400, factors=3, items=4, loading=0.7, correlation=0.3, categories=0, seed=1):
        rng = np.random.default_rng(seed)
        answers = draw_items(rng, N, factors, items, loading, correlation, categories)
        return pd.DataFrame(answers, dtype=float).add_prefix("q")

    return draw


@pytest.fixture
def mixed():
    """Simulated continuous, binary, 5-, 7- and 8-valued items."""
    return pd.read_csv(HERE / "sim_mixed.csv")


@pytest.fixture
def awkward():
    """By name, a simulated questionnaire on which EGAnet's procedure goes wrong."""
    return lambda name: pd.read_csv(HERE / "awkward" / f"{name}.csv")


@pytest.fixture
def from_r():
    """What R gives for `mixed`; its `source` names the packages."""
    return json.loads((HERE / "sim_mixed.json").read_text())


@pytest.fixture
def keyed(mixed):
    """`mixed` with one item reversed."""
    return mixed.assign(i02=mixed.i02.max() - mixed.i02)


@pytest.fixture
def keyed_from_r():
    """What R gives for `keyed`; its `source` names the packages."""
    return json.loads((HERE / "sim_mixed_scales.json").read_text())
