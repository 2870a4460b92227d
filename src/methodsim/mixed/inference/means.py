"""Marginal means and their pairwise comparisons."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from methodsim.core.arguments import check_choice, check_share
from methodsim.core.errors import InputError, listing, suggest
from methodsim.mixed.formula.columns import label
from methodsim.mixed.formula.fixed import Fixed
from methodsim.mixed.formula.parsing import split
from methodsim.mixed.inference import hierarchy, hypotheses
from methodsim.mixed.inference.letters import letters
from methodsim.mixed.inference.studentized_range import tukey_critical, tukey_p
from methodsim.mixed.inference.wald import Inference

ADJUSTMENTS = {"tukey": "Tukey-Kramer", "holm": "Holm", "none": "unadjusted t"}
MAX_PAIRS = 200_000
Which = str | Sequence[str]


@dataclass(frozen=True)
class Grid:
    """The means of `factors`, in one family for each combination of the levels of `by`."""

    fixed: Fixed
    factors: list[str]
    by: list[str]
    levels: pd.DataFrame  # a row per mean, family by family
    L: np.ndarray
    families: list[np.ndarray]  # the rows of each


def grid_of(fixed: Fixed, factor: Which, by: Which | None) -> Grid:
    factors, within = _named(fixed, factor), _named(fixed, by or [])
    if not factors or len({*within, *factors}) < len(within + factors):
        raise InputError("name at least one factor to compare, and each factor only once.")
    if parents := hierarchy.parents_of(fixed):
        needed = hierarchy.needed_with(fixed, parents, within + factors)
        above = hierarchy.needed_with(fixed, parents, within)
        within = [name for name in needed if name in above] + within
        factors = [name for name in needed if name not in above] + factors
        codes, L = hierarchy.nested_means(fixed, parents, within + factors)
    else:
        counts = [len(fixed.factors[name].levels or ()) for name in within + factors]
        _check_pairs(math.prod(counts) * (math.prod(counts[len(within) :]) - 1) / 2)
        codes = np.indices(counts).reshape(len(counts), -1).T
        L = hypotheses.marginal(fixed, within + factors)
    starts = np.flatnonzero(np.diff(codes[:, : len(within)], axis=0).any(axis=1)) + 1
    families = np.split(np.arange(len(L)), starts)
    _check_pairs(sum(math.comb(len(rows), 2) for rows in families))
    title, table = titles(fixed), {}
    for name, column in zip(within + factors, codes.T, strict=True):
        levels = fixed.factors[name].levels or []
        table[title[name]] = [levels[code] for code in column]
    heads = list(table)
    return Grid(fixed, heads[len(within) :], heads[: len(within)], pd.DataFrame(table), L, families)


def titles(fixed: Fixed) -> dict[str, str]:
    """Each factor's name in tables: `week` for C(week), unless another is made of `week` too."""
    sources = {
        name: [] if factor.typical.size else factor.columns  # x > 0 is not x
        for name, factor in fixed.factors.items()
        if factor.levels
    }
    return {
        name: columns[0] if len(columns) == list(sources.values()).count(columns) == 1 else name
        for name, columns in sources.items()
    }


def means_of(grid: Grid, inference: Inference, adjust: str, alpha: float) -> pd.DataFrame:
    pairs = _tests(grid, inference, adjust, alpha)
    table = _estimates(grid.fixed, inference, grid.L)
    margin = -special.stdtrit(table["df"], alpha / 2) * table["se"]
    means = table.pop("estimate")
    if grid.fixed.offset:
        means = means + grid.fixed.offset.typical.item()
    if (lost := np.isnan(means)).any():
        warnings.warn(
            f"An empty cell leaves no estimate of the mean of {':'.join(grid.levels)} "
            f"{listing(_labels(grid.levels)[lost])}.",
            stacklevel=3,
        )
    marks = np.full(len(means), "", dtype=object)
    ends = np.cumsum([math.comb(len(rows), 2) for rows in grid.families])
    for rows, p in zip(grid.families, np.split(pairs["p"], ends[:-1]), strict=True):
        a, b = np.triu_indices(len(rows), 1)
        alike = np.zeros((len(rows), len(rows)), bool)
        alike[a, b] = alike[b, a] = p >= alpha
        known = ~lost[rows]
        marks[rows[known]] = letters(means[rows[known]], alike[np.ix_(known, known)])
    found = {"mean": means, **table, "lower": means - margin, "upper": means + margin}
    return _beside(grid.levels, found | {"letters": marks})


def pairs_of(grid: Grid, inference: Inference, adjust: str, alpha: float) -> pd.DataFrame:
    table = _tests(grid, inference, adjust, alpha)
    first, second, k = table.pop("first"), table.pop("second"), table.pop("k")
    if (lost := np.isnan(table["p"])).any():
        warnings.warn(
            f"An empty cell leaves no estimate of {lost.sum()} of the differences in "
            f"{':'.join(grid.factors)}.",
            stacklevel=3,
        )
    # Holm's steps have no intervals of their own, so Bonferroni's stand in.
    tests = table.pop("tests")
    critical = -special.stdtrit(table["df"], alpha / 2 / (tests if adjust == "holm" else 1))
    for count in np.unique(k[~lost]) if adjust == "tukey" else ():
        rows = (k == count) & ~lost
        critical[rows] = tukey_critical(alpha, int(count), table["df"][rows])
    margin, labels = critical * table["se"], _labels(grid.levels[grid.factors])
    table |= {"lower": table["estimate"] - margin, "upper": table["estimate"] + margin}
    families = grid.levels[grid.by].iloc[first].reset_index(drop=True)
    return _beside(families, {"a": labels[first], "b": labels[second], **table})


def _tests(grid: Grid, inference: Inference, adjust: str, alpha: float) -> dict[str, np.ndarray]:
    """Every pair within each family. Those that cannot be estimated do not count in it."""
    check_choice("adjustment", adjust, ADJUSTMENTS)
    check_share("alpha", alpha)
    families = []
    for rows in grid.families:
        a, b = np.triu_indices(len(rows), 1)
        found = _estimates(grid.fixed, inference, grid.L[rows], (a, b))
        t = found["estimate"] / found["se"]
        known, p = ~np.isnan(t), 2 * special.stdtr(found["df"], -np.abs(t))
        k = len(np.union1d(a[known], b[known]))
        if adjust == "tukey" and k:
            p[known] = tukey_p(t[known], k, found["df"][known])
        elif adjust == "holm" and k:
            from statsmodels.stats.multitest import multipletests

            p[known] = multipletests(p[known], method="holm")[1]
        sizes = {"k": np.full(len(a), k), "tests": np.full(len(a), max(known.sum(), 1))}
        families.append(found | {"t": t, "p": p, "first": rows[a], "second": rows[b]} | sizes)
    return _joined(families)


def _check_pairs(pairs: float) -> None:
    if pairs > MAX_PAIRS:
        raise InputError(f"that makes {pairs:,.0f} comparisons; the limit is {MAX_PAIRS:,}.")


def _estimates(
    fixed: Fixed,
    inference: Inference,
    L: np.ndarray,
    pairs: tuple[np.ndarray, np.ndarray] | None = None,
) -> dict[str, np.ndarray]:
    known = hypotheses.estimable(fixed, L)
    if pairs:
        known = known[pairs[0]] & known[pairs[1]]
        if not known.all():  # a difference may have an estimate although its means have none
            each = [hypotheses.estimable(fixed, L[a + 1 :] - L[a]) for a in range(len(L) - 1)]
            known = np.concatenate(each)
    found = np.array(inference.t_tests(L[:, fixed.basis.kept], pairs))
    found[:, ~known | np.isnan(found[2])] = np.nan
    return dict(zip(("estimate", "se", "df"), found, strict=True))


def _named(fixed: Fixed, which: Which) -> list[str]:
    """Factors as the formula writes them, from those names or their columns'."""
    known = {title: name for name, title in titles(fixed).items()}
    found = []
    whole = isinstance(which, str) and which not in known
    for text in split(str(which), ":") if whole else [which] if isinstance(which, str) else which:
        name = known.get(text.strip("`"), text.replace("`", ""))
        if name in known.values():
            found.append(name)
        elif any(name in factor.columns for factor in fixed.factors.values()):
            raise InputError(f"{name!r} is a covariate. To compare its levels, write C({name}).")
        else:
            raise InputError(f"{name!r} is not a fixed factor. {suggest(name, known)}")
    return found


def _labels(levels: pd.DataFrame) -> np.ndarray:
    if levels.shape[1] == 1:
        return levels.iloc[:, 0].to_numpy()
    return np.array([":".join(map(label, row)) for row in levels.itertuples(index=False)])


def _beside(levels: pd.DataFrame, columns: dict[str, np.ndarray]) -> pd.DataFrame:
    """A factor that is called `b` or `mean` gives way to the table's own column."""
    names = {name: f"{name}_level" for name in levels if name in columns}
    return pd.concat([levels.rename(columns=names), pd.DataFrame(columns)], axis=1)


def _joined(parts: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
