"""How well `ega_power` foresees the truth from a small pilot: `python -m benchmarks.pilots`."""

import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from methodsim.ega.power import study
from methodsim.ega.simulation import draw_items

PILOT_SIZE, PILOTS, REPLICATES = 150, 40, 5
# By name: the factors among 15 items, their further properties, and the planned N.
CASES: dict[str, tuple[int, dict[str, Any], int]] = {
    "3 factors": (3, {}, 150),
    "3 factors, with loadings from .4 to .8": (3, {"loading_spread": 0.2}, 200),
    "3 factors, with cross-loadings of .3": (3, {"cross_loading": 0.3}, 300),
    "1 factor": (1, {}, 1000),
}


def shares(folder: Path, factors: int, further: dict[str, Any], N: int) -> list[float]:
    """How often the structure is recovered: in truth, and as each population foresees."""
    rng, size = np.random.default_rng(1), 15 // factors

    def draw(n: int) -> np.ndarray:
        return draw_items(rng, n, factors, size, 0.6, 0.5, **further)

    names = [f"f{factor}_{item}" for factor in range(factors) for item in range(size)]
    structure = {f"f{factor}": [f"f{factor}_*"] for factor in range(factors)}
    found: dict[str, list[bool]] = {"truth": [], "smoothed": [], "pilot": []}
    for _ in range(PILOTS):
        pd.DataFrame(draw(PILOT_SIZE), columns=names).to_csv(folder / "pilot.csv", index=False)
        for source, outcomes in found.items():
            given = {"data": folder / "pilot.csv", "N": N, "structure": structure}
            cell = study.Cell.model_validate(
                given if source == "truth" else given | {"population": source}
            )
            for _ in range(REPLICATES):
                data = draw(N) if source == "truth" else study.simulate(cell, rng)
                outcomes.append(study.score(study.ega(data, cell, rng), None, cell)["recovered"])
    return [float(np.mean(outcomes)) for outcomes in found.values()]


if __name__ == "__main__":
    print("| true model | N | truth | `smoothed` | `pilot` |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        for name, case in CASES.items():
            row = " | ".join(f"{share:.2f}" for share in shares(Path(scratch), *case))
            print(f"| {name} | {case[-1]:,} | {row} |", flush=True)
