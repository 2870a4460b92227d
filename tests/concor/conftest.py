import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def network():
    """Draws a labelled frame of random ties."""

    def draw(seed, n=14, density=0.35, valued=False):
        rng = np.random.default_rng(seed)
        ties = (rng.random((n, n)) < density) * (rng.gamma(2, size=(n, n)) if valued else 1.0)
        np.fill_diagonal(ties, 0)
        names = [f"n{i}" for i in range(n)]
        return pd.DataFrame(ties, names, names)

    return draw


@pytest.fixture
def groups():
    """A partition without its numbers."""
    return lambda blocks: {frozenset(nodes) for nodes in blocks.groupby(blocks).groups.values()}
