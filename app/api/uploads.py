"""Bodies that are either JSON or a form with a file. FastAPI describes only one kind for each route."""

import hashlib
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from fastapi import HTTPException, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile

from app.api.guard import MAX_BODY_BYTES
from app.api.requests import WorkloadRequest
from tiling.errors import InputError

Body = TypeVar("Body", bound=WorkloadRequest)
Model = TypeVar("Model", bound=BaseModel)

#: In a form, these are JSON text.
_NESTED = ("problems", "group_sizes", "fix", "ranges", "without")
_MOST_FILES = 16
_FILE = {"type": "string", "format": "binary"}


@dataclass(frozen=True)
class Sent(Generic[Body]):
    """`file` lasts as long as the request. The client's name for it is only ever a label."""

    body: Body
    file: Path | None = None
    file_name: str = ""
    #: A form's text fields, as they were typed.
    typed: Mapping[str, str] = field(default_factory=dict)

    def digest(self) -> str:
        """The same for two requests that ask the same."""
        digest = hashlib.sha256(self.body.model_dump_json().encode())
        if self.file:
            with self.file.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
        return digest.hexdigest()


@dataclass(frozen=True)
class SentFiles(Generic[Model]):
    """By member, each file with its label. They last as long as the request."""

    body: Model
    files: dict[str, list[tuple[Path, str]]]


def json_or_form(model: type[Body]) -> Callable[[Request], AsyncIterator[Sent[Body]]]:
    """A dependency that reads either kind of body."""

    async def read(request: Request) -> AsyncIterator[Sent[Body]]:
        kind = _media_type(request)
        if kind == "application/json":
            yield _whole(
                Sent(await run_in_threadpool(_valid, model.model_validate_json, await request.body()))
            )
        elif kind == "multipart/form-data":
            async with request.form(max_files=2, max_fields=64, max_part_size=MAX_BODY_BYTES) as form:
                with tempfile.TemporaryDirectory(prefix="tilewright-") as folder:
                    yield _whole(await run_in_threadpool(_from_form, model, form, Path(folder) / "upload"))
        else:
            raise HTTPException(
                415, "send application/json, or multipart/form-data with the workload as `file`"
            )

    return read


def described(model: type[WorkloadRequest]) -> dict[str, Any]:
    """The route's `openapi_extra`. The model itself must be among the document's components."""
    members = model.model_json_schema(ref_template="#/components/schemas/{model}")["properties"]
    form = {name: schema for name, schema in members.items() if name not in _NESTED}
    form |= {name: {"type": "string", "description": "As JSON."} for name in _NESTED if name in members}
    form |= {name: _FILE for name in ("baseline_bank",) if name in members}
    form |= {"workload": {"type": "string"}, "tokens": {"type": "string"}, "file": _FILE}
    return _request_body(model, form)


def _request_body(model: type[BaseModel], form: dict[str, Any]) -> dict[str, Any]:
    content = {
        "application/json": {"schema": {"$ref": f"#/components/schemas/{model.__name__}"}},
        "multipart/form-data": {"schema": {"type": "object", "properties": form}},
    }
    return {"requestBody": {"required": True, "content": content}}


def json_or_files(
    model: type[Model], names: Sequence[str]
) -> Callable[[Request], AsyncIterator[SentFiles[Model]]]:
    """A dependency for a body whose named members are each a file's text, or in a form the file itself."""

    async def read(request: Request) -> AsyncIterator[SentFiles[Model]]:
        kind = _media_type(request)
        with tempfile.TemporaryDirectory(prefix="tilewright-") as folder:
            if kind == "application/json":
                body = await run_in_threadpool(_valid, model.model_validate_json, await request.body())
                yield await run_in_threadpool(_as_files, body, FormData(), names, Path(folder))
            elif kind == "multipart/form-data":
                async with request.form(
                    max_files=_MOST_FILES, max_fields=64, max_part_size=MAX_BODY_BYTES
                ) as form:
                    texts = {name: part for name, part in form.items() if isinstance(part, str) and part}
                    body = _valid(model.model_validate, texts)
                    yield await run_in_threadpool(_as_files, body, form, names, Path(folder))
            else:
                raise HTTPException(415, "send application/json, or multipart/form-data with the files")

    return read


def described_with_files(model: type[BaseModel], names: Sequence[str]) -> dict[str, Any]:
    """As `described`, for `json_or_files`."""
    members = model.model_json_schema(ref_template="#/components/schemas/{model}")["properties"]
    return _request_body(model, members | dict.fromkeys(names, _FILE))


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _as_files(body: Model, form: FormData, names: Sequence[str], folder: Path) -> SentFiles[Model]:
    files: dict[str, list[tuple[Path, str]]] = {name: [] for name in names}
    for name in names:
        if text := getattr(body, name):
            (folder / name).write_text(text, encoding="utf-8", errors="replace")
            files[name].append((folder / name, name))
    for number, (name, part) in enumerate(form.multi_items()):
        if isinstance(part, UploadFile) and part.size:
            if name not in files:
                raise InputError(f"a file was sent as {name[:40]!r}: the files are {', '.join(names)}")
            with (copy := folder / str(number)).open("wb") as stream:
                shutil.copyfileobj(part.file, stream)
            files[name].append((copy, _label(part)))
    return SentFiles(body.model_copy(update=dict.fromkeys(names)), files)


def _from_form(model: type[Body], form: FormData, copy: Path) -> Sent[Body]:
    # A browser sends the fields that its user left empty.
    parts = {name: part for name, part in form.items() if (part if isinstance(part, str) else part.size)}
    upload = parts.pop("file", None)
    body = _valid(model.model_validate, {name: _member(name, part) for name, part in parts.items()})
    typed = {name: part for name, part in parts.items() if isinstance(part, str)}
    if upload is None:
        return Sent(body, typed=typed)
    if not isinstance(upload, UploadFile):
        raise InputError(
            "`file` must be an uploaded file, as in curl -F file=@shapes.csv; text goes in `workload`"
        )
    with copy.open("wb") as stream:
        shutil.copyfileobj(upload.file, stream)
    return Sent(body, copy, _label(upload), typed)


def _member(name: str, part: str | UploadFile) -> Any:
    if isinstance(part, UploadFile):
        if (part.size or 0) > MAX_BODY_BYTES:
            raise HTTPException(413, f"`{name}` is above the limit of {MAX_BODY_BYTES >> 20} MiB")
        return {"file_name": _label(part), "text": part.file.read()}
    try:
        return from_json(part) if name in _NESTED else part
    except ValueError as error:
        raise InputError(f"`{name}` is not JSON: {error}") from None


def _label(upload: UploadFile) -> str:
    name = (upload.filename or "upload").replace("\\", "/").rpartition("/")[2]
    return "".join(filter(str.isprintable, name))[:200]


def _valid(validate: Callable[[Any], Model], given: Any) -> Model:
    try:
        return validate(given)
    except ValidationError as error:
        faults = error.errors(include_input=False)
        raise RequestValidationError(
            [{**fault, "loc": ("body", *fault["loc"])} for fault in faults]
        ) from None


def _whole(sent: Sent[Body]) -> Sent[Body]:
    if sum(map(bool, (sent.body.problems, sent.body.workload, sent.file))) != 1:
        raise InputError(
            "give exactly one of `problems`, `workload` and an uploaded `file` that is not empty"
        )
    return sent
