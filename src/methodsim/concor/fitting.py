"""Blockmodels of one or several relations: by CONCOR, or from a given partition."""

import warnings
from typing import Any

import pandas as pd

from methodsim.concor import splitting
from methodsim.concor.relations import as_blocks, as_relations
from methodsim.concor.results import Blockmodel, Fit
from methodsim.concor.splitting import CUTOFF, MAX_ITER, Caveat
from methodsim.core.arguments import check_share, whole_number
from methodsim.core.errors import listing


def fit(
    relations: Any, splits: int = 1, *, cutoff: float = CUTOFF, max_iter: int = MAX_ITER
) -> Fit:
    """Split the nodes into structurally equivalent positions, by iterating correlations.

    `relations` is one network (an array, a labelled frame or an igraph graph), a list of them,
    or a mapping from names to them. Ties may be valued; self-ties are ignored. Every block is
    split in two `splits` times over. A split stops when every correlation exceeds `cutoff` in
    absolute value, or after `max_iter` rounds.
    """
    splits, max_iter = whole_number("splits", splits, 1), whole_number("max_iter", max_iter, 1)
    check_share("cutoff", cutoff)
    aligned = as_relations(relations)
    codes, caveats = splitting.partition(aligned.ties, splits, cutoff, max_iter)
    blocks = pd.Series(codes + 1, aligned.nodes, name="block")
    notes = tuple(caveat.value.format(_named(blocks, found)) for caveat, found in caveats.items())
    for note in notes:
        warnings.warn(note, UserWarning, stacklevel=2)
    converged = caveats.keys() <= {Caveat.CONSTANT, Caveat.HUB}
    return Fit(aligned, blocks, splits, converged, notes)


def blockmodel(relations: Any, partition: Any) -> Blockmodel:
    """The blockmodel of a given partition: a mapping or Series by node, or a list in node order."""
    aligned = as_relations(relations)
    return Blockmodel(aligned, as_blocks(partition, aligned.nodes))


def _named(blocks: pd.Series, codes: list[int]) -> str:
    if len(codes) > 1:
        return f"each of blocks {listing(code + 1 for code in codes)}"
    return f"block {codes[0] + 1} ({listing(blocks.index[blocks == codes[0] + 1], 5)})"
