"""A finished study's tables, as its figures and report see them."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from methodsim.core.design import label
from methodsim.core.settings import Settings
from methodsim.core.study import Study
from methodsim.engine import registry
from methodsim.engine.plan import SUMMARY, StudyPlan


@dataclass(frozen=True)
class Results:
    """Each table's `cell` is a position in `cells`, and `with_factors` adds the cell's levels."""

    plan: StudyPlan

    @cached_property
    def study(self) -> Study:
        return registry.load_study(self.plan.kind)

    @cached_property
    def cells(self) -> list[Settings]:
        return [self.study.cell.model_validate(levels) for levels in self.plan.cells.values()]

    @cached_property
    def design(self) -> pd.DataFrame:
        """A row per cell and a column per factor."""
        columns = {}
        for name in self.study.cell.model_fields:
            levels = [label(getattr(cell, name)) for cell in self.cells]
            if any(isinstance(level, str) for level in levels):
                levels = [level if isinstance(level, str) else label([level]) for level in levels]
            columns[name] = levels
        return pd.DataFrame(columns, index=pd.RangeIndex(len(self.cells), name="cell"))

    @cached_property
    def methods(self) -> dict[str, str]:
        """From each label, in order, to the name of its method."""
        fits = self.plan.fits.values()
        return dict(sorted((text, name) for fit in fits for name, text in fit.labels.items()))

    @cached_property
    def metrics(self) -> list[str]:
        return list(self.perf_by_dataset.columns.drop(["cell", "replicate", "method", "status"]))

    @property
    def by_cell(self) -> "Results":
        """The tables with a column `cell` in place of the factors."""
        return self

    @cached_property
    def perf_by_dataset(self) -> pd.DataFrame:
        return self.table("perf_by_dataset")

    @cached_property
    def perf_agg(self) -> pd.DataFrame:
        return self.table("perf_agg")

    @cached_property
    def estimates_by_dataset(self) -> pd.DataFrame:
        return self.table("estimates_by_dataset")

    @cached_property
    def estimates_agg(self) -> pd.DataFrame:
        return self.table("estimates_agg")

    def table(self, name: str) -> pd.DataFrame:
        return pd.read_parquet(self.plan.path(SUMMARY, table=name))

    def with_factors(self, table: pd.DataFrame, swept_only: bool = False) -> pd.DataFrame:
        """`table` with its `cell` column replaced by the factors."""
        design = self.design[self.plan.swept] if swept_only else self.design
        levels = design.iloc[table["cell"].to_numpy()].set_axis(table.index)
        return pd.concat([levels, table.drop(columns="cell")], axis=1)
