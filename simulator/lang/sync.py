"""Synchronisation between cores. Within a core, buffers synchronise the pipes by themselves."""

from simulator.ir.program import SIGNAL_FLAGS, Activity
from simulator.ir.recorder import active, misuse
from simulator.ir.values import Value
from simulator.lang.emit import emit


def signal(flag: Value) -> None:
    """Once this core's earlier work is done, tell its partners: its two vector cores, or its cube core."""
    _synchronise("signal", Activity.SIGNAL, flag=flag)


def wait(flag: Value) -> None:
    """Stop until each partner has sent one more signal on this flag."""
    _synchronise("wait", Activity.WAIT, flag=flag)


def barrier() -> None:
    """Stop until every core of this kind has finished its earlier work and arrived here."""
    _synchronise("barrier", Activity.BARRIER)


def _synchronise(name: str, activity: Activity, **params: Value) -> None:
    if active().inside("task"):
        raise misuse(f"{name}() cannot be inside a task()")
    flag = params.get("flag")
    if isinstance(flag, int) and not 0 <= flag < SIGNAL_FLAGS:
        raise misuse(f"flags run from 0 to {SIGNAL_FLAGS - 1}, not {flag}")
    emit(name, activity, params=params)
