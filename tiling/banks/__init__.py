"""The format of CANN's runtime knowledge banks: keys, records and files."""

from tiling.banks.bank import Bank, Finding
from tiling.banks.reading import bank_files, parse_bank, read_bank, read_baseline, read_one_bank
from tiling.banks.records import Record

__all__ = [
    "Bank",
    "Finding",
    "Record",
    "bank_files",
    "parse_bank",
    "read_bank",
    "read_baseline",
    "read_one_bank",
]
