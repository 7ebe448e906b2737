"""Workloads from typed shapes, files, folders and uploads."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from simulator.errors import LimitError
from tiling.errors import InputError
from tiling.workloads.cells import printable
from tiling.workloads.folder import workload_files
from tiling.workloads.kinds import identify
from tiling.workloads.limits import MAX_FILE_BYTES, MAX_UPLOAD_BYTES, check_problem_count
from tiling.workloads.members import parse_problem
from tiling.workloads.models.config import read_config
from tiling.workloads.models.model import Model
from tiling.workloads.options import WorkloadOptions
from tiling.workloads.profiles.profile import Profile, read_profile
from tiling.workloads.shape_list import is_shape_list, read_rows, read_typed_lines
from tiling.workloads.table import Table
from tiling.workloads.workload import Shape, Skipped, Workload

_REASONS_IN_AN_ERROR = 12


def read_workload(
    sources: Sequence[str | Path], options: WorkloadOptions, *, allow_empty: bool = False
) -> Workload:
    """Read shapes typed as `MxNxK`, files and folders. All the profiles among them count as one.

    A bad row becomes a `Skipped`. Input that gives no shape at all is an error, unless `allow_empty`.
    """
    collector = _Collector(options)
    for source in sources:
        if not _exists(source) and (members := parse_problem(str(source))):
            collector.workload.entries.append(Shape(options.problem(**members), options.target(), options.op))
            continue
        for path in files_of(source):
            with open_file(path) as stream:
                collector.read(stream, printable(str(path)))
    return collector.finish(allow_empty)


def read_upload(data: bytes | BinaryIO, options: WorkloadOptions, name: str = "upload") -> Workload:
    """Read an uploaded file or pasted text. `name` is only a label: nothing here opens a path."""
    stream = io.BytesIO(data) if isinstance(data, bytes) else data
    if stream.seek(0, io.SEEK_END) > MAX_UPLOAD_BYTES:
        raise LimitError(f"the upload is above the limit of {MAX_UPLOAD_BYTES >> 20} MiB")
    stream.seek(0)
    collector = _Collector(options)
    collector.read(stream, printable(name))
    return collector.finish(allow_empty=False)


def files_of(source: str | Path) -> list[Path]:
    if not _exists(source):
        typed = re.fullmatch(r"[\d\sxX*,.+-]*", str(source))
        raise InputError(
            f"{printable(str(source))[:300]!r} is not a shape: type MxNxK, such as 4096x1024x512"
            if typed
            else f"no such file or folder: {printable(str(source))[:300]} (a shape is typed as MxNxK)"
        )
    path = Path(source)
    return workload_files(path) if path.is_dir() else [path]


@contextmanager
def open_file(path: Path) -> Iterator[BinaryIO]:
    with path.open("rb") as file:
        # A pipe cannot go back to its start, so it is held in memory, as an upload is.
        limit = MAX_FILE_BYTES if file.seekable() else MAX_UPLOAD_BYTES
        stream = file if file.seekable() else io.BytesIO(file.read(limit + 1))
        if stream.seek(0, io.SEEK_END) > limit:
            size = f"{limit >> 30} GiB" if limit >> 30 else f"{limit >> 20} MiB"
            raise LimitError(f"{path} is above the limit of {size}: profile fewer steps, or split the file")
        stream.seek(0)
        yield stream


def refuse_as_empty(what: str, skipped: Sequence[Skipped]) -> InputError:
    reasons = [f"\n  {item.what}: {item.reason}" for item in skipped[:_REASONS_IN_AN_ERROR]]
    more = f"\n  and {len(skipped) - len(reasons):,} more" * (len(skipped) > len(reasons))
    return InputError(f"the input holds no {what}{':' * bool(reasons)}{''.join(reasons)}{more}")


def _exists(source: str | Path) -> bool:
    try:
        return bool(str(source)) and Path(source).exists()
    except OSError:
        return False


class _Collector:
    def __init__(self, options: WorkloadOptions) -> None:
        self.workload = Workload()
        self._options = options
        self._profile: Profile | None = None
        #: By when a run started: whether it came from an op_summary, and that file's name.
        self._runs: dict[float, tuple[bool, str]] = {}

    def read(self, stream: BinaryIO, name: str) -> None:
        _, content = identify(stream, name)
        if content is None:
            self._add_model(stream, name)
        elif not isinstance(content, Table):
            self.workload.entries += read_typed_lines(content, name, self._options)
        elif is_shape_list(content.columns):
            self.workload.entries += (row.entry for row in read_rows(content, self._options))
        else:
            self._add_profile(content)

    def finish(self, allow_empty: bool) -> Workload:
        options, workload = self._options, self.workload
        if not workload.models and (options.tp > 1 or options.ep > 1 or options.tokens or options.training):
            raise InputError(
                "--tp, --ep, --tokens and --training apply to a model's config.json, and none is given"
            )
        if self._profile:
            self._add(self._profile.workload(options))
        check_problem_count(len({shape.problem for shape in workload.shapes}))
        if not workload.shapes and not (allow_empty and workload.entries):
            raise refuse_as_empty("matmul shape to work on", workload.skipped)
        return workload

    def _add(self, part: Workload) -> None:
        self.workload.entries += part.entries
        self.workload.notes += [note for note in part.notes if note not in self.workload.notes]

    def _add_model(self, stream: BinaryIO, name: str) -> None:
        self._options.target()  # A missing chip is no fault of the file, so it is refused without its name.
        try:
            config = read_config(stream)
            # Two models of one family must not be totalled as one.
            taken = any(model.config.model_type == config.model_type for model in self.workload.models)
            model = Model(replace(config, model_type=name) if taken else config, self._options)
            self._add(model.workload())
        except (InputError, LimitError) as error:
            raise type(error)(f"{name}: {error}") from None
        self.workload.models.append(model)

    def _add_profile(self, table: Table) -> None:
        profile, is_summary = read_profile(table, self._options.op), "optype" in table.columns
        if not (profile.calls or profile.others or profile.bad_rows):
            reason = "the profile has no matmul calls: profile a step that runs the model"
            self.workload.entries.append(Skipped(what=table.name, reason=reason))
        elif profile.started_us is not None:
            was_summary, first = self._runs.setdefault(round(profile.started_us), (is_summary, table.name))
            if was_summary != is_summary:
                self.workload.notes.append(f"{table.name} is left out: it holds the same run as {first}")
                return
        self._profile = self._profile or Profile()
        self._profile.absorb(profile)
