"""Notes of what the results under a key were read from. A key stands while its notes hold."""

from functools import cached_property
from pathlib import Path
from typing import Any

from methodsim.core import paths
from methodsim.core.files import digest, names_in, read_record, write_json
from methodsim.engine.dependencies.watch import content_of
from methodsim.engine.plan import StudyPlan

DEFAULT_OF = "the default of "  # a factor is noted like a file, so that a new one spoils nothing


def write(plan: StudyPlan, key: str, note: dict[str, Any]) -> None:
    """`note` has what was `read`, with its digests, and what the study has `written` itself."""
    if any(note.values()):
        path = plan.path(paths.NOTE, key=key, content=digest(note))
        if read_record(path) != note:
            write_json(path, note)


def write_defaults(plan: StudyPlan) -> None:
    write(plan, plan.key, _of_defaults(plan))


def _of_defaults(plan: StudyPlan) -> dict[str, Any]:
    return {
        "read": {DEFAULT_OF + name: value for name, value in plan.defaults.items()},
        "written": [],
    }


class Notes:
    """All the notes of a study, held against the present."""

    def __init__(self, plan: StudyPlan) -> None:
        self.plan = plan
        defaults = _of_defaults(plan)
        self._now: dict[str, str | None] = dict(defaults["read"])
        # Jobs add a file each. The copy of them all makes up for any that is lost.
        copy = read_record(plan.path(paths.NOTES)) or {"contents": {}, "keys": {}}
        self.contents: dict[str, dict[str, Any]] = copy["contents"] | {digest(defaults): defaults}
        self.keys: dict[str, list[str]] = copy["keys"]
        folder = Path(plan.path(paths.NOTE, key="", content="")).parent
        for name in names_in(folder):
            key, content, *ending = name.split(".")
            if ending != ["json"]:
                continue
            if (
                content not in self.contents
                and digest(note := read_record(folder / name)) == content
            ):
                self.contents[content] = note
            if content not in self.keys.setdefault(key, []):
                self.keys[key].append(content)

    def save_copy(self) -> None:
        write_json(self.plan.path(paths.NOTES), {"contents": self.contents, "keys": self.keys})

    @cached_property
    def _written(self) -> set[str]:
        return {label for note in self.contents.values() for label in note["written"]}

    def read_for(self, key: str) -> list[tuple[str, str | None]]:
        """Each noted input with its digest. One that changed meanwhile stands twice."""
        found = []
        for content in self.keys.get(key, ()):
            damaged = {"read": {self.plan.path(paths.NOTE, key=key, content=content): content}}
            found += self.contents.get(content, damaged)["read"].items()
        return [pair for pair in found if pair[0] not in self._written]

    def now(self, label: str, noted: str | None = None) -> str | None:
        if label not in self._now:
            if label.startswith(DEFAULT_OF):
                return noted  # of a factor that is gone
            self._now[label] = content_of(label)
        return self._now[label]

    def changed(self, key: str) -> dict[str, str | None]:
        """The noted inputs that differ now, with their present digests."""
        pairs = self.read_for(key)
        return {label: self.now(label) for label, noted in pairs if self.now(label, noted) != noted}
