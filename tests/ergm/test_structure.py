"""Goodness of fit on degrees and triads."""

import numpy as np
import pytest
from scipy.special import softmax

from methodsim import ergm
from methodsim.ergm.space import sample_space


@pytest.mark.parametrize("directed", [True, False])
def test_the_totals_have_their_exact_distribution(directed, random_networks, brute):
    networks, attributes = random_networks(8, [4, 3, 1, 3, 2, 3, 3, 3], 0.6, directed)
    terms = "edges + twopath + nodematch('sex')"
    degrees = "idegree(0:3) + odegree(0:3)" if directed else "degree(0:3)"
    every = f"{terms} + {degrees} + triadcensus(TRUE)"
    fit = ergm.fit(networks, terms, attributes, directed)
    found = ergm.gof(fit).structure.droplevel("family")
    observed = ergm.statistics(networks, every, attributes, directed).sum()
    tables = brute.supports(networks, every, attributes, directed)
    assert list(found.index) == list(observed.index[3:])
    for j, (label, total) in enumerate(observed[3:].astype(int).items(), 3):
        mass = [1.0]
        for rows in tables:
            p = softmax(rows[:, :3] @ fit.params)
            mass = np.convolve(mass, np.bincount(rows[:, j].astype(int), p))
        band = np.searchsorted(mass.cumsum(), [0.05, 0.95])
        p = min(1, 2 * min(mass[: total + 1].sum(), mass[total:].sum()))
        expected = [total, mass @ np.arange(len(mass)), *band, p]
        assert found.loc[label].tolist() == pytest.approx(expected, abs=1e-9)


def test_draws_stand_in_for_larger_networks(random_networks, monkeypatch):
    fit = ergm.fit(random_networks(1, [3, 4] * 6)[0], "edges + mutual")
    exact = ergm.gof(fit)
    monkeypatch.setattr(sample_space, "MAX_GRID_TIES", 6)
    drawn = ergm.gof(fit)
    assert (exact.draws, drawn.draws) == (0, 2000) and "2,000 independent draws" in drawn.summary()
    assert ((exact.structure - drawn.structure).abs().max() <= [0, 0.25, 1, 1, 0.08]).all()


def test_it_shows_what_the_models_own_statistics_cannot():
    networks = ergm.simulate("edges + mutual", [-2, 3], [4] * 30, seed=1)
    poor, right = (ergm.gof(ergm.fit(networks, terms)) for terms in ("edges", "edges + mutual"))
    assert poor.structure["p"].min() < 1e-4 < 0.01 < right.structure["p"].min()
    assert [axes.get_xlabel() for axes in poor.plot().axes] == [
        "In-degree",
        "Out-degree",
        "Type of triad",
    ]
