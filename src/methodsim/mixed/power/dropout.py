"""Subjects who leave for good, at the same rate before each later time."""

from dataclasses import dataclass

import numpy as np

from methodsim.core.errors import InputError, listing
from methodsim.mixed.estimation.design import Design
from methodsim.mixed.formula.columns import levels_of
from methodsim.mixed.power.layout import Layout, Unit, fixed_columns, groupings


@dataclass(frozen=True)
class Dropout:
    time: str
    subject: np.ndarray  # of each row
    staying: np.ndarray  # the chance that a row's subject is still there

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Which rows are lost."""
        return rng.random(self.subject.max() + 1)[self.subject] >= self.staying


def dropout_of(
    layout: Layout, design: Design, unit: Unit, time: str | None, share: float
) -> Dropout:
    """Those who leave are the smallest groups in `unit` that are measured at several times."""
    inside = [unit, *(group for group in groupings(design) if layout.determines(group, unit))]
    inside.sort(key=layout.count, reverse=True)
    time = time or _only_time(layout, design, inside)
    who = next((group for group in inside if not layout.determines(group, (time,))), None)
    if who is None:
        raise InputError(
            f"each {':'.join(unit)} has only one {time}, so none can drop out. For measurements "
            "that are lost one by one, use `loss`."
        )
    levels = levels_of(layout.frame, (time,), timed=True)
    assert levels.times is not None
    elapsed = levels.times.argsort().argsort() / (len(levels) - 1)
    return Dropout(time, layout.codes(who), (1 - share) ** elapsed[levels.codes])


def _only_time(layout: Layout, design: Design, groups: list[Unit]) -> str:
    names = [name for call in design.formula.calls if call.subject for name in call.columns]
    repeated = [group for group in groups if layout.count(group) < len(layout.frame)]
    if repeated and not names:
        names = [
            name for name in fixed_columns(design) if not layout.determines(repeated[0], (name,))
        ]
    if len(names) != 1:
        choices = f", such as one of {listing(names)}" if names else ""
        raise InputError(
            f"`dropout` needs `time`, the column along which subjects leave{choices}. For "
            "measurements that are lost one by one, use `loss`."
        )
    return names[0]
