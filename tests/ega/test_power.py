"""`ega_power`, against samples from the model that its pilot came from."""

import numpy as np
import pandas as pd
import pytest
from support import ROOT

import methodsim
from methodsim import ega
from methodsim.core.errors import InputError
from methodsim.core.settings import validate
from methodsim.ega.power import study as power
from methodsim.ega.power.population import Cell, population_of
from methodsim.ega.simulation import draw_items

PILOT = {"data": ROOT / "data/raw/ega_questionnaire.csv", "exclude": ["id"], "missing": [99]}
STRUCTURE = {"C": ["C*"], "F": ["f*"], "S": ["S1", "S2", "S3", "S4", "S5"]}


def cell_of(**changes):
    return validate(Cell, PILOT | changes, "design")


def test_an_exact_pilot_foresees_what_its_model_gives(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # seeds follow the path as it is written
    pattern = np.eye(2).repeat(4, axis=0) * 0.6
    matrix = pattern @ [[1, 0.4], [0.4, 1]] @ pattern.T + 0.64 * np.eye(8)
    pd.DataFrame(matrix, columns=list("abcdefgh")).to_csv(tmp_path / "r.csv", index=False)
    design = {"data": "r.csv", "pilot_n": 1000, "check": "louvain"}
    root = population_of(validate(Cell, design, "")).root
    assert root @ root.T == pytest.approx(matrix, abs=1e-4)
    solve = {"factor": "N", "between": [40, 500], "measure": "recovered", "target": 0.8}
    results = methodsim.run("ega_power", design=design, solve=solve, replicates=500, cores=1)
    N, rng = int(results.solutions["value"][0]), np.random.default_rng(1)
    fits = [ega.fit(draw_items(rng, N, 2, 4, 0.6, 0.4), check="louvain") for _ in range(200)]
    right = [fit.membership.fillna(0).tolist() == [1] * 4 + [2] * 4 for fit in fits]
    assert np.mean(right) == pytest.approx(0.8, abs=0.1)
    sentence = results.study.findings(results)[-1].text
    assert sentence.startswith(f"With {N} respondents") and "8 items in 2 dimensions" in sentence


def test_answers_have_the_pilots_shares_gaps_and_correlations():
    pilot = pd.read_csv(PILOT["data"], na_values=[99]).drop(columns="id")

    def drawn(**changes):
        cell = cell_of(N=30_000, **changes)
        return power.as_table(power.simulate(cell, np.random.default_rng(1)), cell)

    new = drawn(population="pilot")
    for summary in (lambda x: x.isna().mean(), lambda x: (x == 1).mean(), pd.DataFrame.corr):
        assert summary(new).to_numpy() == pytest.approx(summary(pilot).to_numpy(), abs=0.03)
    assert drawn().corr().to_numpy() == pytest.approx(pilot.corr().to_numpy(), abs=0.1)
    weaker = drawn(correlation_scale=0.5).corr()
    assert weaker.loc["C1", "C2"] == pytest.approx(pilot.corr().loc["C1", "C2"] / 2, abs=0.04)


def test_the_pilots_noise_does_not_become_a_further_dimension(tmp_path):
    rng = np.random.default_rng(1)
    pilot = pd.DataFrame(draw_items(rng, 120, 1, 15, 0.6, 0)).add_prefix("q")
    pilot.to_csv(tmp_path / "pilot.csv", index=False)
    cell = validate(Cell, {"data": tmp_path / "pilot.csv", "N": 3000}, "")
    fits = [power.ega(power.simulate(cell, rng), cell, rng) for _ in range(10)]
    assert sum(power.score(fit, None, cell)["recovered"] for fit in fits) >= 9


@pytest.mark.parametrize(
    ("labels", "recovered", "correct"),
    [
        ([2] * 5 + [3] * 5 + [1] * 5, True, True),
        ([1] * 6 + [2] * 4 + [3] * 5, False, True),
        ([0] + [1] * 4 + [2] * 5 + [3] * 5, False, True),
        ([1] * 10 + [2] * 5, False, False),
    ],
)
def test_recovery_needs_every_item_in_its_dimension(labels, recovered, correct):
    found = power.score({"labels": np.array(labels)}, None, cell_of(structure=STRUCTURE))
    assert (found["recovered"], found["correct"]) == (recovered, correct)
    assert (found["ARI"] == pytest.approx(1)) == recovered


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"structure": STRUCTURE | {"S": ["S1", "S2"]}}, "lacks S3, S4, S5"),
        ({"structure": STRUCTURE | {"S": ["S*", "F5"]}}, "F5 in two dimensions"),
        ({"structure": {"C": ["X*"]}}, "no item is"),
        ({"missing": []}, "99"),
        ({"pilot_n": 100}, "`pilot_n` is for a correlation matrix"),
        ({"N": 10**9}, "the limit is"),
    ],
)
def test_mistakes_are_named_before_any_job(changes, message):
    with pytest.raises(InputError, match=message):
        power.check(cell_of(**changes))


def test_a_pilot_without_dimensions_is_refused(tmp_path):
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(200, 8))).add_prefix("q")
    noise.to_csv(tmp_path / "noise.csv", index=False)
    with pytest.raises(InputError, match="no dimension in the pilot"):
        power.check(validate(Cell, {"data": tmp_path / "noise.csv"}, ""))
