"""The tiling that runs when a bank has no record, and which template a tiling is launched by."""

from functools import lru_cache

from simulator.chips import Chip
from tiling.arithmetic import ceil_div
from tiling.ops.common.gemm_tiler import GemmTunnerTiling, gemm_default, gemm_record
from tiling.ops.quant_batch_matmul_v3.basic import basic_tiling
from tiling.ops.quant_batch_matmul_v3.classic import classic_tiling
from tiling.ops.quant_batch_matmul_v3.host_tiling import HostTiling
from tiling.ops.quant_batch_matmul_v3.template import is_classic, on_a_closed_list
from tiling.problem import Problem, Target
from tiling.registry.op_type import Default


def default_tiling(problem: Problem, target: Target) -> Default[GemmTunnerTiling]:
    """The classic default is the Gemm tiler's answer, before the host's override."""
    chip = target.chip
    classic = is_classic(problem, chip)
    record = gemm_default(problem, chip).tiling if classic else _basic_record(problem, chip)
    if problem.layout != "NN":
        return Default(record, "the vendor's default is known only for operands that are not transposed")
    if not classic and on_a_closed_list(problem, chip):
        return Default(record, "a closed list of shapes may send this weight to the classic template")
    if target.cann == "8.1":
        return Default(record, "the default of CANN 8.1 is not known, so this is that of 8.5")
    return Default(record)


def runs_as_basic(tiling: GemmTunnerTiling, problem: Problem, chip: Chip) -> bool:
    """Whether this is the basic template's own tiling. Any other runs only on the classic template."""
    return not is_classic(problem, chip) and tiling == _basic_record(problem, chip)


def host_tiling(tiling: GemmTunnerTiling, problem: Problem, target: Target) -> HostTiling:
    if runs_as_basic(tiling, problem, target.chip):
        return basic_tiling(problem, target.chip)
    return classic_tiling(tiling, problem, target)


@lru_cache(maxsize=4096)
def _basic_record(problem: Problem, chip: Chip) -> GemmTunnerTiling:
    """The basic tiling in a record's fields. Its grid counts blocks, of which a core takes several."""
    host = basic_tiling(problem, chip)
    k_l0 = host.baseK // 32
    return gemm_record(
        m_dim=ceil_div(problem.m, host.baseM), n_dim=ceil_div(problem.n, host.baseN),
        m_l0=host.baseM // 16, n_l0=host.baseN // 16, k_l0=k_l0,
        k_al1=host.stepKa * k_l0, k_bl1=host.stepKb * k_l0, db_al1=2, db_bl1=2, db_l0c=host.dbL0C,
    )  # fmt: skip
