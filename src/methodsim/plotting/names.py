"""What figures and tables call a study's methods, factors, levels and measures."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from methodsim.core.presentation import spelled

if TYPE_CHECKING:
    from methodsim.engine.plan import StudyPlan


def text(level: Any) -> str:
    return f"{level:.6g}" if isinstance(level, float) else str(level)


class Names:
    """The names of one study's parts. The user's labels outrank the study's titles."""

    def __init__(self, plan: StudyPlan) -> None:
        self._titles, self._levels = plan.titles, plan.style.get("levels", {})
        self.labels: dict[str, str] = plan.style.get("labels", {})
        self.methods = list(dict.fromkeys([*plan.style.get("order", ()), *plan.labels]))

    def short(self, name: str) -> str:
        """A method's or a parameter's name, or a factor's where there is little room."""
        return self.labels.get(name, name)

    def title(self, name: str) -> str:
        """A factor's or a metric's name, on an axis or above a column."""
        return self.labels.get(name, self._titles.get(name, name))

    def level(self, factor: str, level: Any) -> str:
        return self._levels.get(factor, {}).get(spelled(level), text(level))

    def setting(self, levels: Mapping[str, Any]) -> str:
        """Such as "N = 20, effect = 0"."""
        return ", ".join(f"{self.short(k)} = {self.level(k, v)}" for k, v in levels.items())
