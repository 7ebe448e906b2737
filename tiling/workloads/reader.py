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
from tiling.workloads.cells import is_typed_shape, printable, release_note
from tiling.workloads.folder import workload_files
from tiling.workloads.kinds import identify
from tiling.workloads.limits import MAX_FILE_BYTES, MAX_UPLOAD_BYTES, check_problem_count
from tiling.workloads.members import is_word, parse_problem
from tiling.workloads.models.config import read_config
from tiling.workloads.models.model import Model, models_of
from tiling.workloads.options import WorkloadOptions
from tiling.workloads.profiles.database import read_database
from tiling.workloads.profiles.device import chip_from_folder, release_from_folder
from tiling.workloads.profiles.profile import Profile
from tiling.workloads.profiles.shapes import batched_problems, workload_of
from tiling.workloads.profiles.text import read_profile
from tiling.workloads.results import read_results
from tiling.workloads.routing import op_profiled_as
from tiling.workloads.scope import in_scope, mark_batched_keys
from tiling.workloads.shape_list import read_rows, read_typed_lines
from tiling.workloads.table import Table
from tiling.workloads.workload import WARNING, Shape, Skipped, Workload

_REASONS_IN_AN_ERROR = 12


def read_workload(
    sources: Sequence[str | Path], options: WorkloadOptions, *, allow_empty: bool = False
) -> Workload:
    """Read shapes typed as `MxNxK`, files and folders. All the profiles among them count as one.

    A bad row becomes a `Skipped`. Input that gives no shape at all is an error, unless `allow_empty`.
    """
    collector = _Collector(options)
    for source in _rejoined(sources):
        if not _exists(source) and (members := parse_problem(str(source))):
            collector.workload.entries.append(Shape(options.problem(**members), options.target(), options.op))
            collector.workload.notes += options.assumptions(members)
            continue
        for path in files_of(source):
            with open_file(path) as stream:
                collector.read(stream, printable(str(path)), path)
    return collector.finish(allow_empty)


def read_upload(
    data: bytes | BinaryIO, options: WorkloadOptions, name: str = "upload", *, allow_empty: bool = False
) -> Workload:
    """Read an uploaded file or pasted text. `name` is only a label: nothing here opens a path."""
    stream = io.BytesIO(data) if isinstance(data, bytes) else data
    if stream.seek(0, io.SEEK_END) > MAX_UPLOAD_BYTES:
        raise LimitError(f"the upload is above the limit of {MAX_UPLOAD_BYTES >> 20} MiB")
    stream.seek(0)
    collector = _Collector(options)
    collector.read(stream, printable(name))
    return collector.finish(allow_empty)


def read_whole_profile(source: Path, uploaded_as: str | None = None) -> Profile:
    """A profile's file or folder, with the time of its other kernels. Nothing beside an upload is read."""
    if not _exists(source):
        raise InputError(f"no such file or folder: {printable(str(source))[:300]}")
    collector = _Collector(WorkloadOptions())
    for path in files_of(source):
        name = printable(uploaded_as or str(path))
        with open_file(path) as stream:
            kind, content = identify(stream, name)
            if kind not in ("profile", "profile without shapes", "database"):
                raise InputError(
                    f"{name} is not a profile: give kernel_details.csv, op_summary_*.csv, "
                    "the profiler's .db file, or the folder that holds them"
                )
            table, beside = content if isinstance(content, Table) else None, None if uploaded_as else path
            collector.add_profile(profile_in(stream, table, name, beside, all_kernels=True), name)
    profile = collector.profile or Profile()
    if not any(launches.durations for launches in profile.calls.values()):
        skipped = [*collector.workload.skipped, *profile.bad_rows]
        raise refuse_as_empty(f"timed matmul call in {printable(uploaded_as or str(source))}", skipped)
    return profile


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
    if len(skipped) > len(reasons):
        reasons.append(f"\n  and {len(skipped) - len(reasons):,} more")
    return InputError(f"the input holds no {what}{':' if reasons else ''}{''.join(reasons)}")


def profile_in(
    stream: BinaryIO, table: Table | None, name: str, path: Path | None, *, all_kernels: bool = False
) -> Profile:
    """A profile's table, or else its database, with what the files beside it tell."""
    path = path if path and path.is_file() else None
    profile = (
        read_profile(table, all_kernels=all_kernels)
        if table
        else read_database(stream, name, path, all_kernels=all_kernels)
    )
    if path and (chip := chip_from_folder(path)):
        profile.devices = [chip]
    if path and (release := release_from_folder(path)):
        profile.releases = [release]
    return profile


def _rejoined(sources: Sequence[str | Path]) -> list[str | Path]:
    """A shell splits `4096x64x7168 bf16 NT` into three arguments, unless it is quoted."""
    joined: list[str | Path] = []
    for source in sources:
        follows_shape = joined and is_typed_shape(str(joined[-1])) and not _exists(joined[-1])
        if follows_shape and not _exists(source) and is_word(str(source)):
            joined[-1] = f"{joined[-1]} {source}"
        else:
            joined.append(source)
    return joined


def _exists(source: str | Path) -> bool:
    try:
        return bool(str(source)) and Path(source).exists()
    except OSError:
        return False


class _Collector:
    def __init__(self, options: WorkloadOptions) -> None:
        self.workload = Workload()
        self._options = options
        self.profile: Profile | None = None
        #: By when a run started: the form and the name of the first file that holds it.
        self._runs: dict[int, tuple[str, str]] = {}

    def read(self, stream: BinaryIO, name: str, path: Path | None = None) -> None:
        (kind, content), options, notes = identify(stream, name), self._options, self.workload.notes
        if kind == "config":
            self._add_model(stream, name, path)
        elif kind == "results":
            self._add(read_results(stream, name, options))
        elif isinstance(content, Table) and kind == "shape list":
            self._add(Workload([row.entry for row in read_rows(content, options, notes)]))
        elif content is None or isinstance(content, Table):
            self.add_profile(profile_in(stream, content, name, path), name)
        else:
            self.workload.entries += read_typed_lines(content, name, options, notes)

    def finish(self, allow_empty: bool) -> Workload:
        options, workload = self._options, self.workload
        if not workload.models and options.given_for_a_model:
            flags = ", ".join(f"--{name.replace('_', '-')}" for name in options.given_for_a_model)
            raise InputError(f"{flags}: such options apply to a model's config.json, and none is given")
        if self.profile:
            self._add(workload_of(self.profile, options))
        if options.further and (self.profile or workload.models):
            used = {"skew"}.union(*(model.further_members for model in models_of(workload)))
            flags = ", ".join(f"--{name.replace('_', '-')}" for name in options.further if name not in used)
            workload.notes += [f"{flags}: not applied to a profile's or a model's calls"] if flags else []
        notes = dict.fromkeys([*workload.notes, *release_note(options.cann_as_given)])
        workload.notes = sorted(notes, key=lambda note: not note.startswith(WARNING))
        check_problem_count(len({shape.problem for shape in workload.shapes}))
        mark_batched_keys(workload, batched_problems(self.profile) if self.profile else [])
        workload.entries = [in_scope(entry, options) for entry in workload.entries]
        # A listing is still worth its time by op where no call has a shape.
        listable = not options.chip_needed and any(op_profiled_as(item.op or "") for item in workload.skipped)
        if not workload.shapes and not listable and not (allow_empty and workload.entries):
            raise refuse_as_empty("matmul shape to work on", workload.skipped)
        return workload

    def _add(self, part: Workload) -> None:
        """Each input numbers its alternatives on its own."""
        taken = (shape.alternatives for shape in self.workload.shapes if shape.alternatives is not None)
        offset = max(taken, default=-1) + 1
        self.workload.entries += (
            replace(entry, alternatives=entry.alternatives + offset)
            if offset and isinstance(entry, Shape) and entry.alternatives is not None
            else entry
            for entry in part.entries
        )
        self.workload.notes += part.notes
        self.workload.same_chips += part.same_chips

    def _add_model(self, stream: BinaryIO, name: str, path: Path | None) -> None:
        self._options.target()  # A missing chip is no fault of the file, so it is refused without its name.
        try:
            config = read_config(stream, path, self._options.family)
            # Two models of one family must not be totalled as one.
            taken = any(model.config.model_type == config.model_type for model in models_of(self.workload))
            model = Model(replace(config, model_type=name) if taken else config, self._options)
            self._add(model.workload())
        except (InputError, LimitError) as error:
            raise type(error)(f"{name}: {error}") from None
        self.workload.models.append(model)

    def add_profile(self, profile: Profile, name: str) -> None:
        if profile.is_empty:
            reason = "the profile has no matmul calls: profile a step that runs the model"
            self.workload.entries.append(Skipped(what=name, reason=reason))
        elif profile.started_us is not None:
            # Two exports may round the same start apart.
            start = round(profile.started_us)
            start = next((near for near in (start - 1, start + 1) if near in self._runs), start)
            form, first = self._runs.setdefault(start, (profile.form, name))
            if form != profile.form:
                self.workload.notes.append(f"{name} is left out: it holds the same run as {first}")
                return
        self.profile = self.profile or Profile()
        self.profile.absorb(profile)
