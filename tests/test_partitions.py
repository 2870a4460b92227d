import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from methodsim.core.errors import InputError
from methodsim.stats.partitions import adjusted_rand_index


@pytest.mark.parametrize("n", [0, 1, 2, 3, 7, 40, 200_000])
def test_agrees_with_scikit_learn(n):
    rng = np.random.default_rng(n)
    partitions = [np.zeros(n, int), np.arange(n), *(rng.integers(k, size=n) for k in (2, 5))]
    for a in partitions:
        for b in partitions[:: 1 if n < 100 else 2]:
            assert adjusted_rand_index(a, b) == pytest.approx(adjusted_rand_score(a, b), abs=1e-12)


def test_labels_may_be_of_any_kind_and_missing_ones_form_a_class():
    assert adjusted_rand_index(["x", "x", "y", "z", "z"], [np.nan, np.nan, -1, 7.5, 7.5]) == 1


def test_lengths_must_agree():
    with pytest.raises(InputError, match="3 and 2 items"):
        adjusted_rand_index([1, 1, 2], [1, 2])
