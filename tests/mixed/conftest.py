import pytest

from methodsim.mixed import blocks, rotation


@pytest.fixture(params=["plain", "absorbed", "rotated", "both"])
def split(request, monkeypatch):
    """Run as usual, and in each of the ways that only large designs would take."""

    def forced(covariance, n_fixed):
        terms, count = list(range(len(covariance.terms))), request.param != "rotated"
        inner, outer = terms[count:], terms[:count]
        turned = rotation.rotate(covariance, inner) if request.param != "absorbed" else None
        return blocks._split(covariance, inner, outer, n_fixed, turned)

    if request.param != "plain":
        monkeypatch.setattr(blocks, "_cheapest", forced)
        monkeypatch.setattr(rotation, "WORTHWHILE", 0)
