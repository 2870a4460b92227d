"""The one reader of users' files: text, Excel, SPSS, Stata, SAS, R and Parquet."""

from methodsim.reading.formats import read_sheet
from methodsim.reading.sheet import FileOptions, Sheet

__all__ = ["FileOptions", "Sheet", "read_sheet"]
