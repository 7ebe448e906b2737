"""The pages over plain HTTP, for all that needs no script."""

import re
from pathlib import Path

from markupsafe import Markup

CONFIG = (Path(__file__).parents[3] / "examples" / "config.json").read_text()


def markup(server, path):
    response = server.api.get(server.url + path, headers={"Accept": "text/html"})
    assert response.status_code == 200, response.text
    return response.text


def text(source, id=None):
    """What a reader sees of a page, or of its section with this id."""
    if id:
        source = re.search(rf'<(\w+)[^>]* id="{id}".*?</\1>', source, re.DOTALL)[0]
    return Markup(source.replace("<", " <")).striptags()


def rows(source):
    return [text(row) for row in re.findall(r"<tr\b.*?</tr>", source, re.DOTALL) if "<td" in row]


def links(source):
    """Addresses by their text."""
    found = re.findall(r'<a [^>]*?href="([^"]*)"[^>]*>(.*?)</a>', source)
    return {text(words): Markup(address).unescape() for address, words in found}


def send(server, files=None, **fields):
    """Post the workload form, as its script does."""
    parts = {name: (None, str(value)) for name, value in {"chip": "910B3", **fields}.items()}
    return server.api.post(f"{server.url}/jobs", files=parts | (files or {}))


def start(server, files=None, **fields):
    """The new job's id."""
    response = send(server, files, **fields)
    assert response.status_code == 303, response.text
    return response.headers["location"].removeprefix("/jobs/")
