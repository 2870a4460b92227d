import random
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.covariance import graphical_lasso
from support import REFERENCE, reference_cases

from methodsim import FitError, InputError, ega
from methodsim.ega.correlations import to_unit_diagonal
from methodsim.ega.network import selection
from methodsim.ega.network.kernels import best_networks
from methodsim.stats.partitions import adjusted_rand_index


def assert_agrees(result, expected, sparse=False):
    correlations, weights = (1e-3, 2e-3) if sparse else (1e-4, 2e-4)
    assert np.abs(result.correlations.to_numpy() - expected["correlations"]).max() < correlations
    assert np.abs(result.network.to_numpy() - expected["network"]).max() < weights
    assert result.penalty == pytest.approx(expected["penalty"], rel=1e-4)
    assert result.tefi == pytest.approx(expected["tefi"], abs=1e-3)
    for name in ("gamma", "n_edges", "n_dimensions"):
        assert getattr(result, name) == expected[name]
    assert result.membership.to_dict() == expected["membership"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("case", reference_cases("ega"))
def test_reference(case):
    items = pd.read_csv(REFERENCE / "ega" / case["data"])
    published, default = ega.fit(items, check="louvain"), ega.fit(items)
    assert_agrees(published, case["expected"], sparse=case["name"] == "optimism")
    assert default.eganet_membership.equals(published.membership)
    if case["name"] != "depression":  # which has an item that few endorse
        assert_agrees(default, case["expected"], sparse=case["name"] == "optimism")


def test_agrees_with_eganet(mixed, from_r):
    assert_agrees(ega.fit(mixed), from_r)


def test_choice_is_that_of_the_whole_path_in_scikit_learn(simulated):
    items, n, p = simulated(N=90, factors=2, items=3, loading=0.65), 90, 6
    R, fits = items.corr().to_numpy(), []
    for penalty in np.geomspace(0.1, 1, 100) * np.abs(R - np.eye(p)).max():
        K = graphical_lasso(R, penalty, tol=1e-9, enet_tol=1e-11, max_iter=1000)[1]
        edges = (np.abs(np.triu(K, 1)) > 1e-10).sum()
        ebic = n * ((R * K).sum() - np.linalg.slogdet(K)[1]) + edges * np.log(n * p)
        fits.append((ebic, penalty, np.eye(p) - K / np.sqrt(np.outer(*[K.diagonal()] * 2))))
    _, penalty, weights = min(fits, key=lambda found: found[0])
    result = ega.fit(items, gamma=0.25)
    assert result.penalty == pytest.approx(penalty) and result.grid_end is None
    assert result.n_edges > 4 and np.abs(result.network.to_numpy() - weights).max() < 1e-6


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "design",
    [
        {"N": 12, "items": 6},
        {"loading": 0.999, "correlation": 0.95},
        {"N": 40, "loading": 0.9, "categories": 2},
        {"N": 3000, "loading": 0.4},
    ],
)
def test_hard_matrices_give_the_best_of_every_penalty_solved_alone(simulated, design):
    result = ega.fit(simulated(**design), gamma=0)
    R, n = result.correlations.to_numpy().copy(), float(result.nobs)
    unit, largest, ebics = np.eye(len(R)), np.abs(R - np.eye(len(R))).max(), []
    for penalty in selection.GRID[:-1] * largest:
        weights = best_networks(R, 1e9, np.array([penalty, largest]), np.zeros(1))[0][0]
        scale = np.sqrt(np.linalg.inv(unit - weights).diagonal())
        K = (unit - weights) * np.outer(scale, scale)
        slack = (np.linalg.inv(K) - R) / penalty  # the conditions of an optimum
        assert np.abs(slack).max() < 1 + 1e-3
        assert np.abs(slack + np.sign(weights))[weights != 0].max() < 1e-3
        deviance = n * ((R * K).sum() - np.linalg.slogdet(K)[1])
        ebics.append(deviance + np.count_nonzero(weights) / 2 * np.log(n))
    assert result.penalty == pytest.approx(selection.GRID[np.argmin(ebics)] * largest)


def test_a_long_scale_in_a_large_sample_converges(simulated):
    R = simulated(N=20_000, factors=1, items=60).corr().to_numpy()
    result = ega.fit(R, n=20_000)
    partial = np.eye(60) - result.network.to_numpy()
    W = to_unit_diagonal(np.linalg.inv(partial))
    assert np.abs(W - R).max() == pytest.approx(result.penalty, rel=1e-3)  # as at an optimum
    assert result.n_dimensions == 1


def test_no_convergence_is_an_error():
    with pytest.raises(FitError, match="did not converge"):
        selection.select_network(np.array([[1, 3, 0], [3, 1, 0], [0, 0, 1.0]]), 100, None)


def test_an_isolated_item_lowers_gamma_unless_that_is_given():
    matrix = np.eye(7)
    matrix[:3, :3] = matrix[3:6, 3:6] = 0.5 + 0.5 * np.eye(3)
    result = ega.fit(matrix, n=500)
    assert result.membership.fillna(0).tolist() == [1, 1, 1, 2, 2, 2, 0]
    assert (result.gamma, result.n_dimensions, result.n_edges) == (0, 2, 6)
    assert "Unassigned: V7" in result.summary() and "the smallest tried" in result.summary()
    assert ega.fit(matrix, n=500, gamma=0.5).gamma == 0.5
    whole, part = (-(3 / m * np.log(1 / m) + 3 / m * np.log(0.5 / m)) for m in (6, 3))
    assert result.tefi == pytest.approx(part - 2 * whole + (2 * whole - 2 * part) * np.sqrt(2))


def test_one_factor_is_one_dimension(simulated):
    result = ega.fit(simulated(factors=1, items=10))
    assert result.unidimensional and (result.membership == 1).all() and result.tefi == 0
    matrix = np.full((6, 6), 0.5)
    matrix[0] = matrix[:, 0] = 0.01
    np.fill_diagonal(matrix, 1)
    assert "without an edge: V1" in ega.fit(matrix, n=500).summary()


@pytest.mark.parametrize("matrix", [np.eye(4), 0.02 + 0.98 * np.eye(4)])
def test_an_empty_network_is_a_result(matrix):
    result = ega.fit(matrix, n=100)
    assert (result.n_dimensions, result.n_edges) == (0, 0) and result.membership.isna().all()
    assert np.isnan(result.tefi) and result.edges.empty and "0 dimensions" in result.summary()
    assert result.grid_end == "largest" or result.penalty == 0


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(6))
def test_reordering_and_reversing_change_nothing(simulated, seed):
    items = simulated(N=150, correlation=0.7, categories=[0, 2, 5][seed % 3], seed=seed)
    rng = np.random.default_rng(seed)
    signs = rng.choice([-1, 1], 12)
    a = ega.fit(items)
    b = ega.fit((items * signs).iloc[rng.permutation(150), rng.permutation(12)])
    back = b.network.loc[items.columns, items.columns] * np.outer(signs, signs)
    pd.testing.assert_frame_equal(back, a.network, atol=1e-6)
    assert adjusted_rand_index(a.membership, b.membership[items.columns]) == 1
    assert b.tefi == pytest.approx(a.tefi)


def test_pythons_random_stream_is_left_alone(mixed):
    state = random.getstate()
    ega.fit(mixed)
    assert random.getstate() == state


def test_a_matrix_needs_its_n_and_answers_have_none(simulated):
    items = simulated()
    expected, lower = ega.fit(items).network, items.corr().where(np.tri(12, dtype=bool))
    for matrix in (items.corr(), lower):
        pd.testing.assert_frame_equal(ega.fit(matrix, n=400).network, expected)
        with pytest.raises(InputError, match="needs its sample size"):
            ega.fit(matrix)
    with pytest.raises(InputError, match="not square and symmetric"):
        ega.fit(items, n=400)
    with pytest.raises(InputError, match="1 on its diagonal"):
        ega.fit(items.cov(), n=400)
    with pytest.raises(InputError, match="needs the answers"):
        ega.fit(items.corr(), n=400, correlation="spearman")
    for n, message in [(3, "too few rows"), (40.5, "whole number"), (-1, "whole number")]:
        with pytest.raises(InputError, match=message):
            ega.fit(items.corr(), n=n)
    with pytest.warns(UserWarning, match="Only 11 rows for 12 items"):
        ega.fit(items.corr(), n=11)


def test_empty_rows_do_not_count_and_nullable_columns_work(simulated):
    items = simulated(categories=5)
    padded = ega.fit(items.reindex(range(450)).astype("Int64"))
    assert padded.nobs == 400 and padded.penalty == ega.fit(items).penalty


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: x.assign(q3=2), "constant or empty: q3"),
        (lambda x: x.assign(q3=np.nan), "constant or empty: q3"),
        (lambda x: x.assign(name="Oslo"), "'name' is not numeric"),
        (lambda x: x.assign(day=pd.Timestamp(0)), "'day' is not numeric"),
        (lambda x: x.assign(q3=np.inf), "infinite values: q3"),
        (lambda x: x.rename(columns={"q1": "q0"}), "share a name: q0"),
        (lambda x: x.assign(q0=x.q0[:200], q1=x.q1[200:]), "no correlation for q0 × q1"),
        (lambda x: x.head(5), "too few rows: 5"),
        (lambda x: x[["q0", "q1"]], "3 to 1,000 items"),
        (lambda x: np.zeros((20, 1001)), "not 1,001"),
        (lambda x: x.q0, "a column per item"),
    ],
)
def test_bad_data_are_named(simulated, spoil, message):
    with pytest.raises(InputError, match=message):
        ega.fit(spoil(simulated(categories=5)))


def test_bad_options_are_refused(mixed):
    with pytest.raises(InputError, match="Did you mean 'pearson'"):
        ega.fit(mixed, correlation="pearsons")
    with pytest.raises(InputError, match="gamma"):
        ega.fit(mixed, gamma=-1)
    with pytest.raises(InputError, match="Did you mean 'louvain'"):
        ega.fit(mixed, check="luvain")


def test_a_stray_code_warns(simulated):
    items = simulated(categories=7)
    items.loc[3, "q2"] = 99
    with pytest.warns(UserWarning, match="99 in q2"):
        ega.fit(items)


def test_importing_is_light():
    heavy = ["matplotlib", "igraph", "scipy.stats", "scipy.optimize", "sklearn", "statsmodels"]
    code = f"import sys, methodsim.ega.study; print(*sys.modules.keys() & {heavy})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
