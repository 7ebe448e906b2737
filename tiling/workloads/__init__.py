"""Readers of users' files: typed shapes, shape lists, profiles, model configs and measurements."""

from tiling.workloads.limits import MAX_UPLOAD_BYTES
from tiling.workloads.listing import ShapeListing, list_shapes
from tiling.workloads.measurements import Measurement, Measurements, read_measurements
from tiling.workloads.options import WorkloadOptions, parse_tokens
from tiling.workloads.reader import read_upload, read_workload

__all__ = [
    "MAX_UPLOAD_BYTES",
    "Measurement",
    "Measurements",
    "ShapeListing",
    "WorkloadOptions",
    "list_shapes",
    "parse_tokens",
    "read_measurements",
    "read_upload",
    "read_workload",
]
