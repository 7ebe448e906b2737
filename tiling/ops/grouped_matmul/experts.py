"""What a call's time says of its experts. In decode it is mostly the time to read their weights."""

from dataclasses import replace

from tiling.ops.grouped_matmul.draws import draws, typical_sizes
from tiling.ops.grouped_matmul.host import group_count
from tiling.problem import Problem, Target
from tiling.roofline import roofline
from tiling.wording import byte_size, plural

#: Of a call's time. Above it, reading the weights is what the rest waits for.
_BOUNDING_SHARE = 0.8
_TO_TUNE = (
    "To tune it, print the call's group_list in a typical step, and give the rows of each expert as "
    "--group-sizes; or give the rows really in use as M, with --groups and --skew."
)


def describe_draws(problem: Problem) -> str | None:
    if len(draws(problem)) == 1:
        return None
    sizes = typical_sizes(problem)
    spread = f"with skew {problem.skew:g}" if problem.skew else "all equally likely"
    return (
        f"Group sizes were not given, so all {plural(problem.m, 'row')} were drawn over {len(sizes):,} "
        f"experts, {spread}. The time is for the typical one of {len(draws(problem))} draws, where an expert "
        f"gets {min(sizes):,} to {max(sizes):,} rows. If M includes padding, give --group-sizes."
    )


def describe_bound(problem: Problem, target: Target, default_us: float) -> str | None:
    active = sum(map(bool, typical_sizes(problem)))
    share = active * _weight_us(problem, target) / default_us
    if target.cache == "warm" or share < _BOUNDING_SHARE:
        return None
    size = byte_size(active * problem.n * problem.k * problem.element_bytes)
    return (
        f"The experts are bound by reading their weights: {active:,} of {group_count(problem):,} get rows, "
        f"and reading their {size} once takes {min(share, 1):.0%} of the default's simulated time. No tiling "
        "shortens that; fewer active experts on a device, or narrower weights, do."
    )


def describe_profiled(problem: Problem, target: Target, measured_us: float | None) -> str:
    """Say how many active experts a profiled time implies, and what the user must give to tune it."""
    unknown = "A profile does not record group sizes, and M may be mostly padding, so this is not simulated."
    if not measured_us:
        return f"{unknown} {_TO_TUNE}"
    groups, roof = group_count(problem), roofline(problem, target)
    experts = max(0.0, measured_us - roof.launch_us) / _weight_us(problem, target)
    if experts > groups:
        implied = (
            f"is more than reading the weights of all {groups:,} experts takes, so any may have had rows"
        )
    else:
        count = f"about {max(1, round(experts)):,} of its {plural(groups, 'expert')}"
        implied = f"is the time to read the weights of {count}, so about that many had rows, or fewer"
    if measured_us < roof.compute_us:
        implied += f"; all {problem.m:,} rows would take at least {roof.compute_us:,.0f} us"
    return f"{unknown} The measured {measured_us:,.1f} us {implied}. {_TO_TUNE}"


def _weight_us(problem: Problem, target: Target) -> float:
    """The time to read one expert's weight from memory."""
    one = Problem(m=1, n=problem.n, k=problem.k, dtype=problem.dtype, format_b=problem.format_b)
    return roofline(one, replace(target, cache="cold")).streaming_us
