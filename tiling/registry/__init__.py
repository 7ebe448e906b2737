"""Op types: what one provides, and the factory that finds it by name."""

from tiling.registry.factory import (
    OpInfo,
    canonical_name,
    create_tiling,
    describe_op,
    get_op,
    op_names,
    register_op,
    register_tiling,
    resolve_tiling,
    tiling_class,
    tunable_ops,
)

__all__ = [
    "OpInfo",
    "canonical_name",
    "create_tiling",
    "describe_op",
    "get_op",
    "op_names",
    "register_op",
    "register_tiling",
    "resolve_tiling",
    "tiling_class",
    "tunable_ops",
]
