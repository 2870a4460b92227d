"""Random networks, and a brute-force estimator that lists every graph and calls scipy."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse
from scipy.linalg import null_space
from scipy.optimize import linprog
from scipy.special import logsumexp, softmax

from methodsim import ergm


def random_networks(seed, sizes, density=0.45, directed=True):
    """Networks, and for each the attributes `sex`, `role` and `age`."""
    rng, networks, attributes = np.random.default_rng(seed), [], []
    for n in sizes:
        y = (rng.random((n, n)) < density) & ~np.eye(n, dtype=bool)
        networks.append(1 * (y if directed else np.triu(y) | np.triu(y).T))
        sex, role = rng.integers(2, size=n), rng.choice(["a", "b", "c"], n)
        attributes.append({"sex": sex, "role": role, "age": rng.normal(4, 1, n).round(2)})
    return networks, attributes


def all_graphs(n, directed):
    ties = np.nonzero(~np.eye(n, dtype=bool)) if directed else np.triu_indices(n, 1)
    y = np.zeros((2 ** len(ties[0]), n, n), int)
    y[:, ties[0], ties[1]] = list(product([0, 1], repeat=len(ties[0])))
    return y if directed else y + y.mT


def supports(networks, terms, attributes, directed):
    """For each network, the statistics of every graph on its nodes."""
    each = [all_graphs(len(y), directed) for y in networks]
    repeated = [own for own, ys in zip(attributes, each, strict=True) for _ in ys]
    rows = ergm.statistics([y for ys in each for y in ys], terms, repeated, directed).to_numpy()
    return np.split(rows, np.cumsum([len(ys) for ys in each])[:-1])


def brute_force(networks, terms, attributes, directed):
    """`signs` holds, for each divergent term, the signs in which it can diverge."""
    observed = ergm.statistics(networks, terms, attributes, directed).to_numpy()
    tables = supports(networks, terms, attributes, directed)
    tables = [(rows - own).round(11) for rows, own in zip(tables, observed, strict=True)]
    V, inverse = np.unique(np.vstack(tables), axis=0, return_inverse=True)
    m, k = V.shape
    if np.linalg.matrix_rank(V, 1e-8) < k:
        return None
    # A graph keeps some probability unless a direction of recession gives it slack.
    costs, limits = np.append(np.zeros(k), -np.ones(m)), [(None, None)] * k + [(0, 1)] * m
    slack = linprog(costs, sparse.hstack([V, sparse.eye(m)]), np.zeros(m), bounds=limits).x[k:]
    kept = np.split(slack[inverse] < 0.5, np.cumsum([len(rows) for rows in tables])[:-1])
    tables = [rows[own] for rows, own in zip(tables, kept, strict=True)]
    theta = np.zeros(k)
    for _ in range(200):
        p = [softmax(rows @ theta) for rows in tables]
        means = np.array([own @ rows for own, rows in zip(p, tables, strict=True)])
        second = sum((rows.T * own) @ rows for own, rows in zip(p, tables, strict=True))
        cov = np.linalg.pinv(second - means.T @ means, 1e-12, hermitian=True)
        step = -cov @ means.sum(axis=0)
        theta += step / max(1, abs(V @ step).max() / 3)
        if abs(step).max() < 1e-10:
            break
    free = abs(null_space(V[slack < 0.5].T @ V[slack < 0.5], 1e-12)).sum(axis=1) > 1e-6
    signs = {
        j: [
            s
            for s in (1, -1)
            if linprog(-s * np.eye(k)[j], V, np.zeros(m), bounds=(-1, 1)).fun < -1e-7
        ]
        for j in np.flatnonzero(free)
    }
    llf = -sum(logsumexp(rows @ theta) for rows in tables)
    return SimpleNamespace(params=theta, bse=np.sqrt(cov.diagonal()), llf=llf, signs=signs)


@pytest.fixture(name="random_networks")
def random_networks_fixture():
    return random_networks


@pytest.fixture
def brute():
    return SimpleNamespace(graphs=all_graphs, supports=supports, fit=brute_force)
