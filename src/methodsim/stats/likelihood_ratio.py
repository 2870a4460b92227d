"""The result of a likelihood-ratio test, in any package."""

from dataclasses import dataclass


@dataclass(frozen=True, repr=False)
class LRTest:
    """`statistic` is 2(ℓ₁ − ℓ₀), and `law` names its distribution under the smaller model."""

    statistic: float
    df: int
    p: float
    law: str

    def summary(self) -> str:
        return f"Likelihood ratio {self.statistic:.4f} against {self.law}: p = {self.p:.4g}"

    def __repr__(self) -> str:
        return f"<{self.summary()}>"
