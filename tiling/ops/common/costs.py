"""The costs of the kernel parts that op types share. An op type lists those it uses as its `constants`."""

from simulator import Constant

LIBRARY_LOAD = Constant(
    "library_load_cycles",
    86.07,
    "cycles",
    "fitted; asc-devkit matmul example: scalar time at two depths of L1",
    0.282,
    prior=(165, 0.5),
)
#: The scalar work of the vendor's matmul library.
LIBRARY_COSTS = (
    Constant(
        "library_mmad_cycles",
        166.6,
        "cycles",
        "fitted; asc-devkit matmul example: 170 to 350 scalar cycles an MMAD",
        0.124,
        prior=(170, 0.25),
    ),
    LIBRARY_LOAD,
    Constant(
        "library_call_cycles",
        1111.0,
        "cycles",
        "fitted; the scalar work to start a call has no published figure",
        0.278,
        prior=(800, 0.7),
    ),
)
REDUCTION_STEP = Constant(
    "reduction_step_cycles",
    1238.0,
    "cycles",
    "fitted; a vector core reads and adds partial sums one after another",
    0.046,
    prior=(1000, 0.5),
)
