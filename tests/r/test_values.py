"""Values cross to R and back. R's own functions say what has arrived there."""

import numpy as np
import pandas as pd
import pytest

from methodsim import Estimate, InputError, PValue
from methodsim.r.functions import method_in
from methodsim.r.process import RError

pytestmark = pytest.mark.r


@pytest.fixture
def evaluate(here):
    here.write({"any.R": "run <- function(x, cell, code) eval(parse(text = code))"})
    fit = method_in("any.R", "run").fit
    return lambda code, x=None: fit(x, {}, np.random.default_rng(1), code=code)


def test_numbers_keep_every_bit_and_arrays_their_layout(evaluate):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(3, 4, 2)) * 10.0 ** rng.integers(-300, 300, (3, 4, 2))
    x[0, 0] = np.inf, 5e-324
    assert evaluate("x", x).tobytes() == x.tobytes()
    assert evaluate("x[2, 3, 1]", x) == x[1, 2, 0]
    assert evaluate("matrix(1:6, 2)").tolist() == [[1, 3, 5], [2, 4, 6]]
    assert evaluate("sum(x)", np.ones(1_000_000)) == 1e6
    assert evaluate("x * x * x", 100_000) == 1e15
    assert evaluate("x", np.array([2**53, -(2**31)])).tolist() == [2**53, -(2**31)]
    assert evaluate("x", np.array([2**62 + 1])) == str(2**62 + 1)


def test_a_frame_comes_back_as_it_went(evaluate):
    frame = pd.DataFrame(
        {
            "y": [0.1, np.nan, 1 / 3],
            "count": pd.array([1, None, 3], "Int64"),
            "whole": [1, 2, 3],
            "flag": pd.array([True, None, False], "boolean"),
            "β≥": ["é", None, "NA"],
            "dose": pd.Categorical(["low", None, "high"], ["low", "mid", "high"], ordered=True),
        },
        index=["a", "b", "c"],
    )
    pd.testing.assert_frame_equal(evaluate("x", frame), frame)
    classes = evaluate("unname(sapply(x, function(column) class(column)[1]))", frame)
    assert list(classes) == ["numeric", "integer", "integer", "logical", "character", "ordered"]
    assert evaluate("sum(is.na(x)) + 10 * sum(is.nan(x$y))", frame) == 5
    assert evaluate("x$dose[1] < x$dose[3]", frame) is True
    days = pd.DataFrame({"day": pd.to_datetime(["2024-02-29", None])})
    assert evaluate("format(x$day[1])", days) == "2024-02-29"
    assert evaluate("as.Date('2024-02-29')") == days.day[0]
    assert evaluate("x[0, ]", frame).shape == (0, 6)


def test_gaps_lists_and_names(evaluate):
    masked = np.ma.array([1, 2, 900], mask=[0, 0, 1])
    assert evaluate("mean(x, na.rm = TRUE)", masked) == 1.5
    nested = {"a": 1.5, "b": {"c": "text", "d": None}, "e": [True, "x"]}
    assert evaluate("x", nested) == nested
    assert evaluate("c(a = 1, b = 2)").to_dict() == {"a": 1, "b": 2}
    assert evaluate("list(t = c(t = 2), one = I(3))") == {"t": 2, "one": [3]}
    assert np.isnan(evaluate("c(TRUE, NA)")[1]) and np.isnan(evaluate("NA"))
    assert evaluate("table(c('u', 'v', 'u'))").to_dict() == {"u": 2, "v": 1}
    assert evaluate("coef(summary(lm(dist ~ speed, cars)))").loc["speed", "Estimate"] > 3.93
    assert evaluate("d <- cars; d$z <- scale(d$speed); d").z.std() == pytest.approx(1)
    assert evaluate("list(p = PValue(.2), b = Estimate(1, c(x = 2), .5, df = 3))") == {
        "p": PValue(0.2),
        "b": Estimate(1, 2, 0.5, df=3),
    }


def test_what_cannot_cross_is_named(evaluate):
    with pytest.raises(RError, match="class function cannot be passed to Python"):
        evaluate("list(f = sum)")
    with pytest.raises(InputError, match="a set cannot be passed to R"):
        evaluate("x", {1})
    with pytest.raises(InputError, match="a name of its own"):
        evaluate("list(a = 1, a = 2)")
    assert evaluate("closeAllConnections(); 2") == 2
