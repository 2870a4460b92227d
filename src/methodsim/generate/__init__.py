"""Simulated data for a study's `simulate`: given shapes, given correlations and gaps.

Whatever has to be solved is remembered by the values of the arguments, so the functions can be
called once per replicate. Their results depend only on the arguments and the random generator.
"""

from methodsim.generate.gaps import missing
from methodsim.generate.polynomials import fleishman
from methodsim.generate.variables import items, nonnormal, ordinal, with_margins

__all__ = ["fleishman", "items", "missing", "nonnormal", "ordinal", "with_margins"]
