"""CANN's runtime knowledge banks: reading, checking, comparing, merging and exporting them."""

from tiling.banks.bank import Bank, Finding
from tiling.banks.checking import BankCheck, check_bank
from tiling.banks.comparing import BankDiff, Merge, diff_banks, merge_banks
from tiling.banks.export import Export, plan_export
from tiling.banks.reading import bank_files, parse_bank, read_bank, read_baseline, read_one_bank
from tiling.banks.records import Record
from tiling.banks.writing import export_summary, write_export, write_merge

__all__ = [
    "Bank",
    "BankCheck",
    "BankDiff",
    "Export",
    "Finding",
    "Merge",
    "Record",
    "bank_files",
    "check_bank",
    "diff_banks",
    "export_summary",
    "merge_banks",
    "parse_bank",
    "plan_export",
    "read_bank",
    "read_baseline",
    "read_one_bank",
    "write_export",
    "write_merge",
]
