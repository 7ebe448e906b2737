"""Reading back the results.json that `tune` wrote."""

from pathlib import Path

from pydantic import ValidationError

from simulator.errors import LimitError
from tiling.deliver.outputs import RESULTS_FILE
from tiling.errors import InputError
from tiling.search.report import TuneReport

MAX_RESULTS_BYTES = 1 << 30


def read_results(given: Path) -> TuneReport:
    """From the file, or from the folder that holds it."""
    path = given / RESULTS_FILE if given.is_dir() else given
    if not path.is_file():
        raise InputError(f"{path} does not exist: `tilewright tune WORKLOAD --out DIR` writes it")
    if path.stat().st_size > MAX_RESULTS_BYTES:
        raise LimitError(f"{path} is above the limit of {MAX_RESULTS_BYTES >> 30} GiB")
    try:
        return TuneReport.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text") from None
    except ValidationError as error:
        faults = error.errors()
    if any(fault["loc"] == ("format_version",) for fault in faults):
        raise InputError(f"{path} has another format_version than 1, and needs a newer Tilewright")
    where = ".".join(map(str, faults[0]["loc"]))
    raise InputError(f"{path} is not the results of `tune`: {where}{': ' * bool(where)}{faults[0]['msg']}")
