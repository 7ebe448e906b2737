"""The domain of MatMulV2 and BatchMatMulV2: the kinds of tiling that their default runs.

No device has timed two tilings of one problem. So the space keeps inside these edges, the verdict withholds a
gain from beyond them, and the caveats name whatever a time rests on that no device has shown.
"""

from tiling.ops.matmul_v2.partition import Partition, Residence

#: For a panel that is loaded again and again.
RELOAD_BUFFERS = 2


def beyond(p: Partition, default: Partition) -> str | None:
    """The edge that a tiling other than the default crosses, if any."""
    if p.tiling == default.tiling:
        return None
    if p.blocks > p.chip.cube_cores:
        return "no device has timed a tiling with more blocks than cores"
    for name, cut, buffers in (("A", p.a, p.tiling.db_al1), ("B", p.b, p.tiling.db_bl1)):
        if cut.residence is Residence.STREAMED and buffers < RELOAD_BUFFERS:
            return f"no device has timed a tuned tiling that streams {name} through one buffer"
    return None


def caveats(op: str, p: Partition, default: Partition) -> list[str]:
    found, problem = [], p.problem
    if p.tiling != default.tiling:
        found.append(f"unvalidated: devices have timed only default tilings of {op}")
        if p.rotates_k or default.rotates_k:
            found.append("the last bits can differ from the default's, since K is summed in another order")
    if reason := beyond(p, default):
        found.append(f"unvalidated: {reason}")
    if any(p.padded):
        found.append("less certain: the padding pass follows graph mode's rule, and has no device timings")
    if problem.output_type == "fp32" and not problem.bias:
        found.append("less certain: without a bias, CANN may split K for an fp32 output")
    if problem.format_b == "NZ" and (p.batched or problem.output_type == "fp32"):
        found.append(f"less certain: no known {op} kernel takes an NZ weight for such a call")
    if p.tiling.batch_l0 > 1:
        found.append("less certain: products that a device multiplies at once are timed one by one")
    return found
