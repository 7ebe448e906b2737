"""Printing from a core."""

from simulator.ir.program import Activity
from simulator.ir.recorder import misuse
from simulator.ir.values import Scalar, Value
from simulator.ir.views import View
from simulator.lang.emit import emit
from simulator.lang.logged import Logged


def printf(form: str, *arguments: "Value | float | str | View") -> None:
    """Append a record to this core's printf buffer. A view stands for its first element. It takes no time.

    The specifiers are `%d %i %u %x %X %f %F %p %s`, without widths.
    """
    if not isinstance(form, str):
        raise misuse(f"printf's format is a string, not {type(form).__name__}")
    for argument in arguments:
        if not isinstance(argument, int | float | str | Scalar | View):
            raise misuse(f"printf takes numbers, strings and views, not {type(argument).__name__}")
    logged = Logged([a.cut(1, 1) if isinstance(a, View) else a for a in arguments])
    # As scalar work, and not a mark, it is enough to launch the vector cores.
    params = {"cycles": 0, **logged.values}
    emit("printf", Activity.SCALAR, "SCALAR", logged.views, params, form=form, content=logged)
