"""The CONCOR study."""

import warnings
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from methodsim.concor import images, splitting
from methodsim.concor.figures.recovery import FIGURES
from methodsim.concor.simulation import Cell, draw, implied, planted
from methodsim.core.study import Dataset, Method, Metric, Study
from methodsim.stats.partitions import adjusted_rand_index

Output = dict[str, np.ndarray]
Splits = Annotated[
    int | None, Field(ge=1, description="By default, the fewest that can give the planted blocks.")
]


def simulate(cell: Cell, rng: np.random.Generator) -> Dataset:
    ties = draw(cell, rng)
    possible = cell.relations * cell.nodes * (cell.nodes - 1)
    wrong = np.count_nonzero(ties != planted(cell).ties)
    return Dataset(ties, checks={"density": ties.sum() / possible, "flipped": wrong / possible})


def blockmodels(
    data: np.ndarray, cell: Cell, rng: np.random.Generator, splits: Splits = None
) -> dict[str, Output]:
    """CONCOR's blocks; and each rule's reduced networks, on those and on the planted blocks."""
    ties = data.astype(float)
    codes, caveats = splitting.partition(ties, splits or (cell.blocks - 1).bit_length())
    for caveat in caveats:
        warnings.warn(caveat.value.format("a block"), UserWarning, stacklevel=1)
    counts = {
        key: [images.count(matrix, blocks) for matrix in ties]
        for key, blocks in (("found", codes), ("planted", planted(cell).codes))
    }
    outputs = {"concor": {"codes": codes}}
    for name, rule in images.RULES.items():
        outputs[name] = {"codes": codes} | {
            key: np.array([images.image(*relation, rule).links for relation in counted])
            for key, counted in counts.items()
        }
    return outputs


def score(output: Output, truth: None, cell: Cell) -> dict[str, Any]:
    true = planted(cell)
    if "planted" not in output:
        index = adjusted_rand_index(true.codes, output["codes"])
        return {"ARI": index, "exact": index == 1}
    errors = output["planted"].astype(int) - true.links
    # CONCOR's blocks need not match the planted ones, so its image is judged by the ties that
    # it stands for. A block that was split needlessly does no harm if both parts keep its links.
    right = [
        np.array_equal(implied(links, output["codes"]), true.ties) for links in output["found"]
    ]
    return {
        "recovered": np.count_nonzero(~errors.any(axis=(1, 2))) / cell.relations,
        "recovered_concor": sum(right) / cell.relations,
        "excess_to_smallest": errors[:, :, 0].sum() / cell.relations,
        "excess_to_largest": errors[:, :, -1].sum() / cell.relations,
    }


def as_table(data: np.ndarray, cell: Cell) -> pd.DataFrame:
    edges = pd.DataFrame(np.argwhere(data), columns=["relation", "from", "to"])
    codes = planted(cell).codes
    return edges.assign(from_block=codes[edges["from"]], to_block=codes[edges["to"]]) + 1


study = Study(
    title="CONCOR and the rules for reduced networks",
    aim=(
        "Does CONCOR find planted positions, and which rule for linking blocks finds the true "
        "reduced network? The method “concor” is scored on its partition: ARI is the adjusted Rand "
        "index, and “exact” the share of perfect partitions. The other methods are the rules. "
        "“Recovered” is how often a rule gets every link right when it is given the planted "
        "blocks, and “recovered_concor” how often it does from CONCOR's. The two “excess” measures "
        "count its links to the smallest and the largest planted block, less the true number: a "
        "rule that favours large blocks falls below 0 on the first, or rises above 0 on the second."
    ),
    references=[
        "Breiger, R. L., Boorman, S. A., and Arabie, P. (1975). An algorithm for clustering "
        "relational data with applications to social network analysis and comparison with "
        "multidimensional scaling. Journal of Mathematical Psychology, 12, 328–383."
    ],
    factors=Cell,
    x="imbalance",
    simulate=simulate,
    methods=dict.fromkeys(
        ["concor", *images.RULES], Method(blockmodels, shared=True, stream="blockmodels")
    ),
    score=score,
    metrics={
        "ARI": Metric("Adjusted Rand index"),
        "exact": Metric("Partition exactly right"),
        "recovered": Metric("Recovered, from the planted blocks"),
        "recovered_concor": Metric("Recovered, from CONCOR's blocks"),
        "excess_to_smallest": Metric("Excess links to the smallest block", lambda _: 0, "truth"),
        "excess_to_largest": Metric("Excess links to the largest block", lambda _: 0, "truth"),
    },
    figures=FIGURES,
    as_table=as_table,
)
