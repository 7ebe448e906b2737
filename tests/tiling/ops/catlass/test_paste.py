import pytest

from simulator import get_chip
from tiling.problem import Problem, Target
from tiling.registry import get_op

OP = get_op("CatlassMatmul")
TARGET = Target(get_chip("910B3"))


def paste(fields, **members):
    problem = Problem(**{"m": 768, "n": 1024, "k": 4096, **members})
    return OP.paste(OP.complete(fields, problem, TARGET), problem, TARGET)


def test_the_lines_of_a_plain_tiling():
    assert paste({"l1M": 96, "swizzleOffset": 4, "swizzleDirection": 1}).splitlines() == [
        "// CATLASS: BasicMatmul, as in example 00",
        "using L1TileShape = GemmShape<96, 256, 256>;",
        "using L0TileShape = GemmShape<96, 256, 64>;",
        "using DispatchPolicy = Gemm::MmadAtlasA2Pingpong<true>;",
        "using BlockScheduler = Gemm::Block::GemmIdentityBlockSwizzle<4, 1>;",
        "// From another example, also take `using MatmulKernel` and its arguments from 00.",
    ]


@pytest.mark.parametrize(
    ("fields", "members", "text"),
    [
        ({}, {"trans_b": True}, "using BlockScheduler31 = Gemm::Block::GemmIdentityBlockSwizzle<3, 1>;"),
        ({}, {"trans_b": True, "m": 2048}, "using BlockScheduler30 = "),
        ({"shuffleK": False}, {"trans_b": True}, "MmadAtlasA2Preload<true, false>;"),
        ({}, {"format_b": "NZ"}, "BasicMatmulPreload, as in example 21"),
        ({}, {"dtype": "int8"}, "MmadAtlasA2PreloadAsyncWithCallback<1, 2, 2, 2, 1, false, true>;"),
        ({"splitK": 2}, {}, "SplitkGemmIdentityBlockSwizzle<3, 0>;"),
        ({"splitK": 2}, {}, "Make GetSplitkFactor return 2, not 1."),
        ({"splitK": 0}, {"m": 512}, "GetSplitkFactor already returns 5."),
        ({"padB": False}, {"trans_b": True, "k": 4000}, "Turn the padding of B off."),
        ({"padA": False, "padB": False}, {"trans_b": True, "k": 4000}, "as in example 21"),
        ({"blockCount": 12}, {}, "Launch 12 blocks, not 20."),
        ({}, {"dtype": "int8"}, "change the one in the branch for m <= n."),
        ({}, {"dtype": "int8", "m": 2048}, "change the one in the branch for m > n."),
    ],
)
def test_each_edit_that_a_tiling_needs_is_named(fields, members, text):
    assert text in paste(fields, **members)
