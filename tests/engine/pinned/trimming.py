import numpy as np

DROPPED = 1


def trimmed(rows):
    return np.sort(rows, axis=1)[:, DROPPED:-DROPPED].mean(axis=1)
