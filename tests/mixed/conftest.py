import pytest

from methodsim.mixed import blocks


@pytest.fixture(params=["inner", "outer"])
def split(request, monkeypatch):
    """Run once as usual, and once with the first random term absorbed as in large designs."""

    def absorbing(covariance, n_fixed):
        terms = list(range(len(covariance.terms)))
        return blocks._split(covariance, terms[1:], terms[:1], n_fixed)

    if request.param == "outer":
        monkeypatch.setattr(blocks, "_cheapest", absorbing)
