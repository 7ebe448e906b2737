"""The costs of the kernel parts that op types share. An op type lists those it uses as its `constants`."""

from simulator import Constant

LIBRARY_MMAD = Constant(
    "library_mmad_cycles",
    131.7,
    "cycles",
    "fitted; asc-devkit matmul example: 170 to 350 scalar cycles an MMAD",
    0.297,
    prior=(170, 0.25),
)
LIBRARY_LOAD = Constant(
    "library_load_cycles",
    119.1,
    "cycles",
    "fitted; asc-devkit matmul example: scalar time at two depths of L1",
    0.258,
    prior=(165, 0.5),
)
#: The scalar work of the vendor's matmul library.
LIBRARY_COSTS = (
    LIBRARY_MMAD,
    LIBRARY_LOAD,
    Constant(
        "library_call_cycles",
        1180.0,
        "cycles",
        "fitted; the scalar work to start a call has no published figure",
        0.105,
        prior=(800, 0.7),
    ),
)
REDUCTION_STEP = Constant(
    "reduction_step_cycles",
    1163.0,
    "cycles",
    "fitted; a vector core reads and adds partial sums one after another",
    0.056,
    prior=(1000, 0.5),
)
TOKEN_PASS = Constant(
    "token_pass_cycles",
    1296.0,
    "cycles",
    "fitted; scalar work of the library routine that spreads a pass's token scales over its columns",
    0.223,
    prior=(600, 0.7),
)
RAGGED_STEP = Constant(
    "ragged_step_cycles",
    264.2,
    "cycles",
    "fitted; scalar work for one multiply in a kernel for unaligned sizes, which clips each tile",
    0.051,
    prior=(250, 0.4),
)
