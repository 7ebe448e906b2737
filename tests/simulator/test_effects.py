"""What operations compute."""

import numpy as np
import pytest

from simulator import lang as tw
from tests.simulator.kernels import execute


@pytest.mark.parametrize(
    ("dtype", "given", "expected"),
    [
        ("int32", [0.5, 1.5, 1.7, 2.5, -1.7], [0, 2, 2, 2, -2]),
        ("int32", [3e9, -3e9], [2**31 - 1, -(2**31)]),
        ("int8", [126.6, 300, -300], [127, 127, -128]),
        ("fp16", [0.5, 2049, 2051], [0.5, 2048, 2052]),
    ],
)
def test_a_cast_rounds_to_the_nearest_value_of_its_type(dtype, given, expected):
    def body(s):
        count = len(given)
        with tw.vector_cores():
            before, after = (tw.buffer("UB", 1, count, kind)[0] for kind in ("fp32", dtype))
            with tw.when(tw.core_id() == 0):
                tw.copy(before, tw.input_tensor("X", 1, count, "fp32"))
                tw.cast(after, before)
                tw.copy(tw.output_tensor("Y", 1, count, dtype), after)

    assert execute(body, X=np.array([given], np.float32))["Y"].tolist() == [expected]
