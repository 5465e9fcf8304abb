"""The one reader of files, for admin, API and command line."""

from cases.files.cases import read_cases
from cases.files.formats import EXTENSIONS, check_file, read_records
from cases.files.records import Record

__all__ = ["EXTENSIONS", "Record", "check_file", "read_cases", "read_records"]
