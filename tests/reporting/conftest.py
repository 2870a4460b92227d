import numpy as np
import pytest
from scipy import special

import methodsim
from methodsim import Dataset, Estimate, Metric, NotConverged, PValue, Study


@pytest.fixture(scope="session")
def run():
    """Runs a z test of a mean, beside a method that is too sure of itself and sometimes fails."""

    def simulate(cell, rng):
        x = rng.normal(cell.effect, cell.sd, cell.N)
        return Dataset(x, controls={"first": x[0] - cell.effect})

    def exact(x, cell, rng):
        return x.mean(), cell.sd / len(x) ** 0.5, False

    def bold(x, cell, rng):
        if x[0] - cell.effect > 1.2 * cell.sd:
            raise NotConverged("gave up")
        return x.mean(), 0.3 * cell.sd / len(x) ** 0.5, x[1] - cell.effect > cell.sd

    def run(scores=("reject", "ratio"), null=True, methods=("exact", "bold"), **settings):
        def score(output, truth, cell):
            mean, se, lost = output
            ends = np.exp([mean - 1.645 * se, mean + 1.645 * se])
            found = {
                "reject": PValue(None if lost else 2 * special.ndtr(-abs(mean / se))),
                "ratio": Estimate(np.exp(cell.effect), np.exp(mean), se, *ends, null=1, level=0.9),
                "positive": bool(mean > 0),
                "error": mean - cell.effect,
            }
            return {name: found[name] for name in scores}

        is_true = (lambda cell: cell.effect == 0) if null else None
        study = Study(
            factors={"N": 10, "effect": 0.0, "sd": 1.0, "site": "a"},
            simulate=simulate,
            methods={"exact": exact, "bold": bold},
            score=score,
            metrics={"reject": Metric("Rejection rate", null_is_true=is_true)},
        )
        settings = {"replicates": 20, "methods": list(methods)} | settings
        return methodsim.run(study, cores=1, progress=False, **settings)

    return run


@pytest.fixture(scope="session")
def swept(run):
    design = {"N": [5, 20], "effect": [0, 0.5, 1], "sd": [1, 2]}
    return run(design=design, replicates=60, alpha=[0.05, 0.01], common_random_numbers=["effect"])
