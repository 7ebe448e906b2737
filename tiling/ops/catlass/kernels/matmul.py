"""The three kernels: what becomes of a block once it is multiplied."""

from simulator.lang import (
    Symbols,
    Value,
    View,
    barrier,
    ceil_div,
    core_count,
    core_id,
    kernel,
    loop,
    minimum,
    output_tensor,
    signal,
    task,
    vector_cores,
    wait,
    when,
    workspace,
)
from tiling.ops.catlass.kernels.block_mmad import BlockMmad
from tiling.ops.catlass.kernels.epilogues import PerTokenEpilogue, add_slices
from tiling.ops.catlass.kernels.operands import Form
from tiling.ops.catlass.kernels.schedule import Block, Schedule
from tiling.ops.common.spans import region

#: Flags between a cube core and its vector cores.
_WRITTEN, _RELEASED = 1, 2
#: Blocks of int32 sums that a cube core may have waiting for its vector cores.
_STAGES = 2


@kernel
def basic_matmul(s: Symbols, form: Form) -> None:
    """BasicMatmul, BasicMatmulPreload and OptimizedMatmul: each block goes straight to C."""
    schedule = Schedule(s)
    cube, c = BlockMmad(s, form, schedule), output_tensor("C", s.m, s.n, form.dtype)
    for number in loop(schedule.tasks, name="block", parallel=True):
        block = schedule.block(number)
        with task(block.rows.length, block.cols.length):
            cube.multiply(number, block)
            cube.write(region(c, block.rows, block.cols))


@kernel
def split_k_matmul(s: Symbols, form: Form) -> None:
    """Each slice of K has a float32 plane of its own. The planes are added once every cube core is done."""
    schedule = Schedule(s, splits_k=True)
    cube, c = BlockMmad(s, form, schedule), output_tensor("C", s.m, s.n, form.dtype)
    planes = workspace("planes", s.splitK * s.m, s.n, "fp32")
    for number in loop(schedule.tasks, name="block", parallel=True):
        block, plane = schedule.block(number), planes.at(schedule.slice_of(number) * s.m, 0, s.m, s.n)
        with task(block.rows.length, block.cols.length, block.k.length):
            cube.multiply(number, block)
            cube.write(region(plane, block.rows, block.cols))
    signal(_WRITTEN)
    with vector_cores():
        wait(_WRITTEN)
        barrier()
        add_slices(c, planes, s.splitK, s.blockCount)


@kernel
def quant_matmul(s: Symbols, form: Form) -> None:
    """int8: the vector cores scale one block's sums while their cube core multiplies the next.

    No block is a task(), because the cube core waits for its vector cores in the middle of one.
    """
    schedule = Schedule(s)
    cube, c = BlockMmad(s, form, schedule), output_tensor("C", s.m, s.n, "fp16")
    slots = workspace("sums", _STAGES * s.blockCount * s.l1M, s.l1N, "int32")

    def slot(number: Value, block: Block) -> View:
        index = number % s.blockCount * _STAGES + number // s.blockCount % _STAGES
        return slots.at(index * s.l1M, 0, block.rows.length, block.cols.length)

    for number in loop(schedule.tasks, name="block", parallel=True):
        block = schedule.block(number)
        cube.multiply(number, block)
        with when(number >= _STAGES * core_count()):
            wait(_RELEASED)
        cube.write(slot(number, block))
        signal(_WRITTEN)
    for _ in loop(minimum(ceil_div(schedule.tasks - core_id(), core_count()), _STAGES), name="drain"):
        wait(_RELEASED)
    with vector_cores():
        dequantiser = PerTokenEpilogue(c)
        for number in loop(core_id() // 2, schedule.tasks, s.blockCount, name="block"):
            block = schedule.block(number)
            wait(_WRITTEN)
            dequantiser.scale(slot(number, block), block)
            signal(_RELEASED)
