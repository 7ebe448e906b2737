"""The search: `plan` a workload into tasks, `run_task` each anywhere, then ask the plan for its report."""

from tiling.search.planning import Plan, plan
from tiling.search.settings import Settings
from tiling.search.tasks import Task
from tiling.search.tuning import run_task

__all__ = ["Plan", "Settings", "Task", "plan", "run_task"]
