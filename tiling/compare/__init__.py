"""Two profiles, call by call: what changed, and which records of a bank took effect."""

from tiling.compare.comparing import Recording, compare_profiles
from tiling.compare.deployment import Deployment, read_deployment
from tiling.compare.records import pass_through_gate
from tiling.compare.report import CompareReport
from tiling.compare.summary import answer

__all__ = [
    "CompareReport",
    "Deployment",
    "Recording",
    "answer",
    "compare_profiles",
    "pass_through_gate",
    "read_deployment",
]
