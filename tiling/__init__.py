"""Tilings, problems, workloads, search and banks. Only the names here are public: the op type registry."""

from tiling.errors import InputError, RegistryError
from tiling.problem import Problem, Target
from tiling.registry import OpInfo, create_tiling, describe_op, op_names, register_op, register_tiling
from tiling.registry.fields import int32, to_json, uint8, uint32, uint64
from tiling.registry.op_type import Default, OpType, Violation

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
