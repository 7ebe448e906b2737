"""How much input the readers take."""

from simulator.errors import LimitError

MAX_PROBLEMS = 100_000
MAX_FILE_BYTES = 1 << 30
MAX_UPLOAD_BYTES = 256 << 20
MAX_CONFIG_BYTES = 16 << 20
MAX_LINE_CHARACTERS = 1 << 16
#: Of a shape list or a measurement file, whose rows are all kept. A profile may have any number.
MAX_ROWS = 1_000_000
MAX_FOLDER_ENTRIES = 100_000


def check_problem_count(count: int) -> None:
    if count > MAX_PROBLEMS:
        raise LimitError(
            f"the workload holds more than the limit of {MAX_PROBLEMS:,} distinct problems: split it up"
        )
