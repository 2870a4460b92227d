import numpy as np
import pandas as pd

from methodsim.reporting.text import readable


def test_rounding_keeps_two_digits_whatever_the_unit():
    frame = pd.DataFrame(
        {
            "level": [0.0125, 0.5, np.nan],
            "p": [0.00137, 0.123456, np.inf],
            "x": [3.21e-7, 0.29634, 2.0],
            "x_se": [1.23e-8, 0.00652, np.nan],
        }
    )
    assert readable(frame).to_dict("list") == {
        "level": ["0.0125", "0.5000", ""],
        "p": ["0.0014", "0.123", "inf"],
        "x (SE)": ["3.21e-07 (1.2e-08)", "0.2963 (0.0065)", "2.000"],
    }
