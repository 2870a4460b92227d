"""Exact ERGM fits and the whole study, beside ergmito."""

import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import Row, close, timed, timed_run
from methodsim import ergm
from methodsim.ergm.space import enumeration, graphs, sample_space

TEAMS = "mutual + edges + triangle + nodematch('male') + diff('Empathy') + nodematch('nonwhite')"
TEAM_PARAMS = [0.8, -1.2, 0.15, 0.4, -0.3, 0.1]
RECIPROCITY = "edges + mutual", [-1, 1.5], [4] * 30
MEMORY = 2000


def sample(
    terms: str, params: list[float], sizes: list[int], directed: bool = True
) -> Callable[[Path], None]:
    """Writes networks that are simulated from the model, for both sides to read."""

    def write(folder: Path) -> None:
        rng = np.random.default_rng(2027)
        attributes = [
            {
                "male": rng.integers(2, size=n).tolist(),
                "nonwhite": rng.integers(2, size=n).tolist(),
                "Empathy": rng.normal(3.5, 0.7, n).tolist(),
            }
            for n in sizes
        ]
        for own in attributes if "nodemix" in terms else ():
            own["male"][:2] = 0, 1  # ergmito needs every level in every network
        data = {"terms": terms, "attributes": attributes, "directed": directed}
        if "edgecov" in terms:
            data["covariates"] = {"w": [rng.integers(3, size=(n, n)).tolist() for n in sizes]}
        drawn = ergm.simulate(params=params, sizes=sizes, seed=rng, **data)
        if "offset" in terms:
            data["offsets"] = params[-1:]
        (folder / "data.json").write_text(
            json.dumps(data | {"networks": [y.tolist() for y in drawn]})
        )

    return write


def forget() -> None:
    """Drop everything that has been enumerated."""
    sample_space._tables.clear()
    for module in (enumeration, graphs, sample_space):
        for function in vars(module).values():
            getattr(function, "cache_clear", lambda: None)()


def fit(folder: Path, once: bool = False) -> tuple[float, Any]:
    data = json.loads((folder / "data.json").read_text())
    data["networks"] = [np.array(y) for y in data["networks"]]

    def call() -> list[float]:
        forget()
        result = ergm.fit(**data)
        return [*result.params.drop(result.offsets.index), *result.bse.dropna(), result.llf]

    if not once:
        return timed(call)
    began, answer = time.perf_counter(), call()
    return time.perf_counter() - began, answer


def two_waves(folder: Path) -> None:
    """30 networks of 4, where the second wave follows a model given the first."""
    first = ergm.simulate("edges + mutual", [-1, 1], [4] * 30, seed=1)
    covariates = {"same": [2 * y - 1 for y in first], "back": [y.T for y in first]}
    terms = "edges + mutual + ttriple + edgecov(same) + edgecov(back)"
    second = ergm.simulate(
        terms, [-0.8, 0.6, 0.1, 0.7, 0.4], [4] * 30, seed=2, covariates=covariates
    )
    data = {"before": [y.tolist() for y in first], "networks": [y.tolist() for y in second]}
    (folder / "data.json").write_text(json.dumps(data))


def temporal(folder: Path) -> tuple[float, Any]:
    data = json.loads((folder / "data.json").read_text())
    panels = [list(np.array(pair)) for pair in zip(data["before"], data["networks"], strict=True)]

    def call() -> list[float]:
        forget()
        result = ergm.fit(ergm.waves(panels), "edges + mutual + ttriple + memory + delrecip")
        return [*result.params, *result.bse, result.llf]

    return timed(call)


def goodness(folder: Path) -> tuple[float, Any]:
    """The answer is the expected total of each degree and each type of triad."""
    result = ergm.fit(**json.loads((folder / "data.json").read_text()))

    def call() -> list[float]:
        forget()
        return ergm.gof(result).structure["expected"].tolist()

    return timed(call)


def study(folder: Path) -> tuple[float, Any]:
    """The answer is the fit by which the peer is timed, once the study's coverage is right."""
    settings = {"replicates": 15_000, "design": {"scenario": ["A", "B"]}}
    seconds = timed_run(folder, {"studies": {"ergm": settings}})
    found = pd.read_csv(folder / "results/ergm/estimates_agg.csv").query("method == 'mle'")
    assert len(found) == 4 and found["coverage"].between(0.94, 0.965).all()
    return seconds, fit(folder, once=True)[1]


def beside_ergmito(
    case: str, work: str, target: float | None, prepare: Any, ours: Any = fit
) -> Row:
    # ergmito's optimiser stops at about this precision.
    return Row(case, f"ERGM, {work}", ours, ("ergmito",), target, close(2e-3), prepare)


def alone(case: str, work: str, prepare: Any, seconds: float | None = None) -> Row:
    ours = partial(fit, once=True)
    return Row(case, f"ERGM, {work}", ours, (), None, None, prepare, seconds, MEMORY)


ROWS = [
    beside_ergmito(
        "ergm_study",
        "scenarios A and B, 15,000 replicates each with 100 resamples (peer: one fit, scaled up)",
        1000,
        sample(*RECIPROCITY),
        study,
    ),
    beside_ergmito("ergm_mutual", "30 networks of 4, `edges + mutual`", 30, sample(*RECIPROCITY)),
    beside_ergmito(
        "ergm_ttriple",
        "30 networks of 4 and 5, `edges + ttriple`, nothing enumerated yet",
        15,
        sample("edges + ttriple", [-0.8, 0.1], [4, 5] * 15),
    ),
    beside_ergmito(
        "ergm_teams",
        "42 teams of 3 to 5, six terms with a continuous attribute",
        None,
        sample(TEAMS, TEAM_PARAMS, [3] * 7 + [4] * 18 + [5] * 17),
    ),
    beside_ergmito(
        "ergm_mix",
        "30 networks of 4, `edges + ttriple + edgecov + nodemix`",
        5,
        sample(
            "edges + ttriple + edgecov('w') + nodemix('male')",
            [-1, 0.1, 0.4, -0.3, -0.3, 0.3],
            [4] * 30,
        ),
    ),
    beside_ergmito(
        "ergm_offset",
        "30 networks of 4 and 5, `edges + mutual + offset(ttriple)`",
        5,
        sample("edges + mutual + offset(ttriple)", [-1, 1, 0.1], [4, 5] * 15),
    ),
    Row(
        "ergm_gwdegree",
        "ERGM, 30 networks of 5, `edges + gwidegree + gwodegree` (peer: `ergm.allstats`, `optim`)",
        fit,
        ("ergm",),
        5,
        close(2e-3),
        sample("edges + gwidegree(0.5, TRUE) + gwodegree(0.5, TRUE)", [-0.5, -0.5, 0.3], [5] * 30),
    ),
    beside_ergmito(
        "ergm_waves", "30 networks of 4 in two waves, five terms", 5, two_waves, temporal
    ),
    beside_ergmito(
        "ergm_gof",
        "goodness of fit on degrees and triads, 30 networks of 4",
        5,
        sample(*RECIPROCITY),
        goodness,
    ),
    alone("ergm_420", "420 teams of 5, the same terms", sample(TEAMS, TEAM_PARAMS, [5] * 420)),
    alone(
        "ergm_six",
        "6 directed nodes, five structural terms",
        sample(
            "edges + mutual + ttriple + istar(2) + gwesp(0.5, fixed=TRUE)",
            [-1, 0.8, 0.05, -0.1, 0.1],
            [6] * 30,
        ),
        20,
    ),
    alone(
        "ergm_six_attributes",
        "42 teams of 6, triangles and two binary attributes",
        sample(TEAMS.replace(" + diff('Empathy')", ""), [0.8, -1.2, 0.05, 0.4, 0.1], [6] * 42),
    ),
    alone(
        "ergm_eight",
        "30 undirected networks of 8, triangles and a binary attribute",
        sample("edges + triangle + nodematch('male')", [-1, 0.2, 0.5], [8] * 30, False),
    ),
    alone(
        "ergm_dyads",
        "1,000 nodes, independent dyads with a continuous attribute",
        sample("edges + mutual + absdiff('Empathy')", [-4, 2, -0.5], [1000]),
    ),
]
