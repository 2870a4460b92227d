"""Agreement between two partitions of the same items."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from methodsim.core.errors import InputError


def adjusted_rand_index(a: ArrayLike, b: ArrayLike) -> float:
    """Hubert and Arabie's (1985) index: 1 for equal partitions, 0 on average for random ones.

    Items are matched by position. Labels may be of any kind; missing ones form one class.
    """
    # scikit-learn's adjusted_rand_score spends half a millisecond on checking its input, as long
    # as a small CONCOR fit takes, and a study calls this for every replicate.
    first, second = (pd.factorize(np.asarray(x), use_na_sentinel=False)[0] for x in (a, b))
    n = len(first)
    if n != len(second):
        raise InputError(f"the partitions have {n} and {len(second)} items.")
    in_first, in_second, in_both = map(_pairs_together, (first, second, first * n + second))
    pairs, chance = n * (n - 1) // 2, in_first * in_second
    room = pairs * (in_first + in_second) - 2 * chance
    return 2 * (pairs * in_both - chance) / room if room else 1.0


def _pairs_together(classes: np.ndarray) -> int:
    sizes = np.unique(classes, return_counts=True)[1]
    return int(sizes @ (sizes - 1)) // 2
