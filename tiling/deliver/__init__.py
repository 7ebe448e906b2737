"""Getting tilings to a device: exporting, checking, comparing and merging banks."""

from tiling.deliver.checking import BankCheck, check_bank
from tiling.deliver.comparing import BankDiff, Merge, diff_banks, merge_banks
from tiling.deliver.export import Export, plan_export
from tiling.deliver.writing import export_summary, write_export, write_merge

__all__ = [
    "BankCheck",
    "BankDiff",
    "Export",
    "Merge",
    "check_bank",
    "diff_banks",
    "export_summary",
    "merge_banks",
    "plan_export",
    "write_export",
    "write_merge",
]
