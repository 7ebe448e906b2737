"""All that can be done for a workload, ranked: `Optimization.of` it, search, then ask for the report."""

from tiling.optimize.optimization import DEFAULTS, Optimization, as_served
from tiling.optimize.report import Action, ActionKind, OptimizeReport

__all__ = ["DEFAULTS", "Action", "ActionKind", "Optimization", "OptimizeReport", "as_served"]
