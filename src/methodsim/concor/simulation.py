"""Networks with planted positions."""

from functools import lru_cache
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from methodsim.concor.splitting import MAX_NODES
from methodsim.core.settings import Settings

MAX_VALUES = 50_000_000  # in one dataset


class Cell(Settings):
    nodes: int = Field(40, ge=4, le=MAX_NODES, title="Nodes", description="Nodes in the network.")
    blocks: int = Field(4, ge=2, title="Planted blocks", description="Planted positions.")
    imbalance: float = Field(
        1.0,
        ge=1,
        title="Largest block ÷ smallest",
        description="The last block's size over the first's; those between grow geometrically.",
    )
    pattern: Literal["cohesive", "core_periphery", "hierarchy"] = Field(
        "cohesive",
        title="Pattern",
        description=(
            "Each block is linked to itself (cohesive); to every block before it (hierarchy); or "
            "the first to all, the second to all but the last, and so on (core_periphery)."
        ),
    )
    noise: float = Field(
        0.2,
        ge=0,
        le=0.5,
        title="Noise",
        description="The chance that a tie of the pattern is missing, and that another is present.",
    )
    relations: int = Field(
        1, ge=1, title="Relations", description="Relations, each drawn anew from the pattern."
    )

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if 2 * self.blocks > self.nodes or sizes(self).min() < 2:
            raise ValueError(
                f"{self.nodes} nodes in {self.blocks} blocks with imbalance {self.imbalance:g} "
                "leave a block fewer than 2 nodes"
            )
        if (values := self.relations * self.nodes**2) > MAX_VALUES:
            raise ValueError(f"a dataset would have {values:,} values; the limit is {MAX_VALUES:,}")
        return self


class Planted(NamedTuple):
    codes: np.ndarray  # each node's block, from 0 (the smallest)
    links: np.ndarray  # the true reduced network
    ties: np.ndarray  # the network without noise


def sizes(cell: Cell) -> np.ndarray:
    """In rising order, rounded by largest remainders."""
    weights = cell.imbalance ** np.linspace(-1, 0, cell.blocks)
    exact = cell.nodes * weights / weights.sum()
    whole = exact.astype(int)
    whole[np.argsort(whole - exact, kind="stable")[: cell.nodes - whole.sum()]] += 1
    return np.sort(whole)


@lru_cache(maxsize=1)
def planted(cell: Cell) -> Planted:
    sender, receiver = np.indices((cell.blocks, cell.blocks))
    links = {
        "cohesive": sender == receiver,
        "core_periphery": sender + receiver < cell.blocks,
        "hierarchy": receiver < sender,
    }[cell.pattern]
    codes = np.arange(cell.blocks).repeat(sizes(cell))
    return Planted(codes, links, implied(links, codes))


def implied(links: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The ties that a reduced network stands for."""
    ties = links[codes][:, codes]
    np.fill_diagonal(ties, False)
    return ties


def draw(cell: Cell, rng: np.random.Generator) -> np.ndarray:
    """Directed binary ties: (relation, sender, receiver)."""
    flipped = rng.random((cell.relations, cell.nodes, cell.nodes)) < cell.noise
    return (planted(cell).ties ^ flipped) & ~np.eye(cell.nodes, dtype=bool)
