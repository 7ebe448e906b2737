"""The templates that the reports and the web pages share, and the filters that they use."""

import re
import shlex
from collections.abc import Iterable
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from app.reports import tuning
from tiling.optimize import summary
from tiling.search.totals import experimental_us, saved_us
from tiling.wording import byte_size, plural
from tiling.workloads.routing import BASIS_WORDS
from tiling.workloads.workload import WARNING


def environment(*packages: str) -> Environment:
    """On the `templates` folders of these packages, and on the shared one."""
    templates = Environment(
        loader=ChoiceLoader(
            [*map(PackageLoader, (*packages, "app.reports")), PackageLoader("app.reports", "static")]
        ),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "us": "{:,.1f}".format,
        "grouped": "{:,}".format,
        "gain": "{:.2f}x".format,
        "percent": "{:.0%}".format,
        "share": "{:.1%}".format,
        "extent": "{:.3%}".format,
        "plural": plural,
        "size": byte_size,
        "message": message,
        "distinct_notes": _distinct_notes,
        "capital": _capital,
        "shell_words": shlex.join,
        "sentence": sentence,
    }
    templates.tests["warning"] = lambda note: note.startswith(WARNING)
    templates.tests["on_partial"] = lambda note: "report is partial" in note
    templates.globals |= {
        "BASIS_WORDS": BASIS_WORDS,
        "saved_us": saved_us,
        "experimental_us": experimental_us,
        "tuning": tuning,
        "summary": summary,
        "scripted": False,
    }
    return templates


def message(text: str) -> Markup:
    """A sentence that was written for a terminal, where commands stand in backticks."""
    text = re.sub(r"(?<=\d) us\b", "\N{NO-BREAK SPACE}µs", text)
    # As a plain str, since Markup would escape the tags that re.sub joins into it.
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def sentence(text: str) -> str:
    return _capital(text) + ("" if text.endswith((".", "?")) else ".")


def _capital(text: str) -> str:
    """A name such as config.json, bf16 or down_proj stays as it is written."""
    return text[0].upper() + text[1:] if re.match(r"[a-z]+(?!\w|\.\w)", text) else text


def _distinct_notes(items: Iterable[Any]) -> list[str]:
    return list(dict.fromkeys(note for item in items for note in item.notes))


TEMPLATES = environment()
