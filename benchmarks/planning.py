"""How well `solve` and `replicates: auto` do, on measures whose curves are known exactly.

`python -m benchmarks.planning` prints the two tables of docs/planning.md.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import optimize, stats

from methodsim.stats import solving, stopping

Curve = Callable[[float], float]
Draw = Callable[[np.random.Generator, int], np.ndarray]


@cache
def t_power(n: float, d: float) -> float:
    df, shift = 2 * n - 2, d * math.sqrt(n / 2)
    critical = stats.t.ppf(0.975, df)
    above = np.nan_to_num(stats.nct.sf(critical, df, shift), nan=1)
    return min(float(above + np.nan_to_num(stats.nct.cdf(-critical, df, shift))), 1)


def search(
    problem: solving.Problem, curve: Curve, rng: np.random.Generator, sd: Curve | None = None
) -> tuple[solving.Solution, int]:
    """One whole search and its replicates. The measure is a share, unless it has an `sd`."""
    sums: dict[float, np.ndarray] = {}
    wanted = dict.fromkeys(problem.first_levels(), problem.first_replicates)
    while wanted:
        for x, n in wanted.items():
            total = rng.normal(n * curve(x), sd(x) * n**0.5) if sd else rng.binomial(n, curve(x))
            sums[x] = sums.get(x, np.zeros(2)) + np.array([total, n])
        levels = sorted(sums)
        totals, counts = np.array([sums[x] for x in levels]).T
        means = totals / counts
        spread = np.array([sd(x) for x in levels]) if sd else np.sqrt(means * (1 - means))
        points = solving.Points(
            np.array(levels, float), means, spread / counts**0.5, counts, not sd
        )
        found = solving.solve(problem, points)
        wanted = solving.next_points(problem, found, int(counts.sum()))
    return found, int(counts.sum())


def stopped(draw: Draw, target: float, share: bool, studies: int) -> np.ndarray:
    """The mean, its SE and the replicates of many studies that each stop by the rule."""
    rng, found = np.random.default_rng(1), []
    for _ in range(studies):
        x, wanted = np.zeros(0), 100
        while len(x) < wanted:
            x = np.append(x, draw(rng, wanted - len(x)))
            se = x.std(ddof=1) / math.sqrt(len(x))
            judged = (
                max(se, stopping.cautious_share_se(x.mean(), np.array(len(x)))) if share else se
            )
            wanted = int(stopping.next_look(np.array(len(x)), np.array(judged / target), 10**5))
        found.append((x.mean(), se, len(x)))
    return np.array(found).T


# The range, the target and the step; the curve; and the SD of a measure that is no share.
CURVES: dict[str, tuple[tuple[float, float, float, float], Curve, Curve | None]] = {
    "N for 80% power, t test, d = 0.5": ((10, 500, 0.8, 1), lambda n: t_power(n, 0.5), None),
    "the same, for 95% power": ((10, 500, 0.95, 1), lambda n: t_power(n, 0.5), None),
    "the same, for 80% at d = 1.6": ((2, 200, 0.8, 1), lambda n: t_power(n, 1.6), None),
    "d for 90% power, N = 30, searched up to 50": ((0, 50, 0.9, 0), lambda d: t_power(30, d), None),
    "N for 80%, where power levels off at .86": (
        (5, 400, 0.8, 1),
        lambda n: 0.86 * (1 - math.exp(-n / 30)),
        None,
    ),
    "the dropout at which power falls to 80%": (
        (0, 0.9, 0.8, 0),
        lambda x: (1 + math.erf((4 * (1 - x) ** 0.5 - 1.96) / 2**0.5)) / 2,
        None,
    ),
    "N for an interval of width 0.4": (
        (5, 1000, 0.4, 1),
        lambda n: 3.92 / (n - 2) ** 0.5,
        lambda n: 2.8 / n,
    ),
}
# How to draw it, its mean and SD, the target, and whether it is a share.
SCORES: dict[str, tuple[Draw, float, float, float, bool]] = {
    "normal": (lambda rng, n: rng.normal(size=n), 0, 1, 0.03, False),
    "exponential": (lambda rng, n: rng.exponential(size=n), 1, 1, 0.03, False),
    "a share of .05": (lambda rng, n: rng.random(n) < 0.05, 0.05, 0.0475**0.5, 0.005, True),
    "a share of .8": (lambda rng, n: rng.random(n) < 0.8, 0.8, 0.4, 0.01, True),
}


def accuracy(name: str, searches: int) -> tuple[float, float, float, int]:
    """The exact root, the root mean squared error, the coverage and the most replicates spent."""
    (settings, curve, sd), rng = CURVES[name], np.random.default_rng(2)
    problem = solving.Problem(*settings, 12_000)
    root = optimize.brentq(lambda x: curve(x) - problem.target, problem.low, problem.high)
    found, spent = zip(*(search(problem, curve, rng, sd) for _ in range(searches)), strict=True)
    error = np.sqrt(np.nanmean([(one.root - root) ** 2 for one in found]))
    return root, error, np.mean([one.lower <= root <= one.upper for one in found]), max(spent)


def main() -> None:
    print("| curve | exact | root mean squared error | coverage |\n|---|---|---|---|")
    for name in CURVES:
        root, error, coverage, _ = accuracy(name, 1000)
        print(f"| {name} | {root:.4g} | {error:.2g} | {coverage:.3f} |")
    print("\n| score | bias ÷ SE | coverage of ± 1.96 SE | replicates ÷ needed | over 1.5 times |")
    print("|---|---|---|---|---|")
    for name, (draw, mean, sd, target, share) in SCORES.items():
        means, se, n = stopped(draw, target, share, 4000)
        excess, covered = n / (sd / target) ** 2, np.mean(abs(means - mean) < 1.96 * se)
        bias = (means.mean() - mean) / target
        waste = f"{excess.mean():.2f} | {np.mean(excess > 1.5):.1%}"
        print(f"| {name} | {bias:.2f} | {covered:.3f} | {waste} |")


if __name__ == "__main__":
    main()
