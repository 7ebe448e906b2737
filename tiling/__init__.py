"""Tilings, problems, workloads, search and banks. Only the names here are public: the op type registry."""

from tiling.errors import InputError, RegistryError
from tiling.fields import int32, to_json, uint8, uint32, uint64
from tiling.op_type import Default, OpType, Violation
from tiling.problem import Problem, Target
from tiling.registry import OpInfo, create_tiling, describe_op, op_names, register_op, register_tiling

__all__ = [
    "Default",
    "InputError",
    "OpInfo",
    "OpType",
    "Problem",
    "RegistryError",
    "Target",
    "Violation",
    "create_tiling",
    "describe_op",
    "int32",
    "op_names",
    "register_op",
    "register_tiling",
    "to_json",
    "uint8",
    "uint32",
    "uint64",
]
