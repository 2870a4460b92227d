"""The compact letter display (Piepho 2004)."""

from string import ascii_letters

import numpy as np


def letters(means: np.ndarray, alike: np.ndarray) -> list[str]:
    """Two means share a letter exactly if they are `alike`. The largest has an a."""
    order = np.argsort(-means, kind="stable")
    alike = alike[np.ix_(order, order)] | np.eye(len(means), dtype=bool)
    shared, groups = np.zeros(alike.shape, int), []
    for i in range(len(means)):
        while (lacking := np.flatnonzero(alike[i] & (shared[i] == 0))).size:
            members, allowed = [], alike[i].copy()
            for j in dict.fromkeys([i, *lacking, *range(len(means))]):
                if allowed[j]:
                    members.append(j)
                    allowed &= alike[j]
            shared[np.ix_(members, members)] += 1
            groups.append(sorted(members))
    needed = []
    for members in groups:
        if shared[np.ix_(members, members)].min() > 1:
            shared[np.ix_(members, members)] -= 1
        else:
            needed.append(members)
    marks = [""] * len(means)
    for number, members in enumerate(sorted(needed)):
        lap, position = divmod(number, len(ascii_letters))
        for member in members:
            marks[order[member]] += f"{ascii_letters[position]}{lap or ''}"
    return marks
