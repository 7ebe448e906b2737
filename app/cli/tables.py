"""Tables on the terminal. Users' text in them is never read as markup."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import groupby

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from tiling.workloads.workload import WARNING, Skipped

_MOST_SKIPPED = 1000


def plain_console() -> Console:
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def print_table(console: Console, rows: Sequence[Mapping[str, str | Text]], words: Collection[str]) -> None:
    """The `words` columns are set left and the others right. An empty column is dropped."""
    columns = [name for name in rows[0] if any(row[name] for row in rows)]
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 1, 0, 0))
    for name in columns:
        table.add_column(name, justify="left" if name in words else "right", no_wrap=True)
    for row in rows:
        table.add_row(*(Text.assemble(row[name]) for name in columns))
    # A narrow terminal wraps the lines: cutting the cells would lose digits.
    needed = console.measure(table, options=console.options.update_width(10_000)).maximum
    wide = Console(file=console.file, width=max(console.width, needed))
    with wide.capture() as drawn:
        wide.print(table)
    console.file.writelines(f"{line.rstrip()}\n" for line in drawn.get().splitlines())


def print_row_notes(console: Console, notes: Iterable[Iterable[str]], first_number: int = 1) -> None:
    """Each note once, with the numbers of the rows that have it."""
    rows: dict[str, list[int]] = {}
    for number, texts in enumerate(notes, first_number):
        for text in texts:
            rows.setdefault(text, []).append(number)
    for text, numbers in rows.items():
        console.print(f"#{spans(numbers)} {text}", soft_wrap=True)


def spans(numbers: list[int]) -> str:
    """As in 1-4, 7, 8."""
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), key=lambda at: at[1] - at[0])]
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs)


def print_warnings(console: Console, notes: Iterable[str]) -> None:
    """These go above everything else, and `print_remarks` leaves them out."""
    for note in notes:
        if note.startswith(WARNING):
            console.print(f"{note}\n", style="bold yellow")


def print_remarks(console: Console, skipped: Sequence[Skipped], notes: Iterable[str]) -> None:
    for item in skipped[:_MOST_SKIPPED]:
        console.print(f"Skipped {item.what}: {item.reason}", soft_wrap=True)
    if len(skipped) > _MOST_SKIPPED:
        console.print(f"{len(skipped) - _MOST_SKIPPED:,} more are skipped; --json lists them.")
    for note in notes:
        if not note.startswith(WARNING):
            console.print(f"Note: {note}", soft_wrap=True)
