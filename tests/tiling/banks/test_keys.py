import pytest
from hypothesis import given
from hypothesis import strategies as st

from tiling.banks.keys import GemmCodec, GemmKey, bank_hash, sizes_under_key
from tiling.errors import InputError
from tiling.problem import Problem

CODEC = GemmCodec()
SIZES = st.integers(1, 5000)


@pytest.mark.parametrize(
    ("packed", "expected"),
    [
        (b"", 2672116415),
        (bytes([1, 2, 3]), 2671788216),
        (bytes(range(8)), 3111528674),
        (bytes(range(11)), 3161596385),
        (bytes(183), 2175954397),
    ],
)
def test_hash(packed, expected):
    assert bank_hash(packed) == expected


@pytest.mark.parametrize(
    ("problem", "stored_id"),
    [
        (Problem(m=3200, k=20490, n=6400, dtype="bf16", trans_a=True), 1254529286),
        (Problem(m=128, k=1024, n=4096, format_b="NZ", trans_b=True), 2605295905),
        (Problem(m=200, k=2390, n=256, dtype="fp32", bias=True), 3773661998),
    ],
)
def test_ids_are_those_of_the_vendors_records(problem, stored_id):
    assert CODEC.key(problem).id == stored_id


@given(SIZES, SIZES, SIZES, st.sampled_from(["fp16", "bf16", "fp32"]))
def test_exactly_the_sizes_under_a_key_share_it(m, n, k, dtype):
    problem = Problem(m=m, n=n, k=k, dtype=dtype)
    key = CODEC.key(problem)
    assert CODEC.key(CODEC.problem(key)) == GemmKey.from_json(key.to_json()) == key
    for name, sizes in zip("mnk", sizes_under_key(problem), strict=True):
        for size in range(max(1, sizes[0] - 2), sizes[-1] + 3):
            assert (CODEC.key(problem.model_copy(update={name: size})) == key) == (size in sizes)


@pytest.mark.parametrize(("name", "value"), [("bias_flag", 0), ("m", 16.0), ("m", 2**63), ("a_dtype", True)])
def test_a_key_is_read_as_strictly_as_cann_reads_it(name, value):
    with pytest.raises(InputError, match=f"info_dict.{name} must be"):
        GemmKey.from_json(GemmKey(16, 16, 16).to_json() | {name: value})
