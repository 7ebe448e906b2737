"""Who may use the service: its tokens, and the host names that it answers to."""

import hashlib
import hmac
import ipaddress
import re
import secrets
import socket
import time
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

from tiling.errors import InputError

Level = Literal["none", "read", "write"]

COOKIE = "tilewright_session"
SESSION_SECONDS = 30 * 24 * 3600
#: For each token. Past this, its oldest session ends.
MAX_SESSIONS = 10_000


@dataclass(frozen=True)
class Access:
    """With no token, everyone who can connect may write; so that is allowed on loopback alone."""

    bind: str = "127.0.0.1"
    token: str | None = field(default=None, repr=False)
    read_token: str | None = field(default=None, repr=False)
    host_names: tuple[str, ...] = ()
    #: By level, when each signed-in browser's cookie expires. A restart signs everyone out.
    _sessions: dict[Level, dict[str, float]] = field(
        default_factory=lambda: {"read": {}, "write": {}}, init=False, repr=False, compare=False
    )

    def __post_init__(self) -> None:
        if not self.token and (self.host_names or not _is_loopback(self.bind)):
            where = self.host_names[0] if _is_loopback(self.bind) else self.bind
            raise InputError(
                f"serving on {where} needs a token: set TILEWRIGHT_TOKEN, for instance to the output of "
                "`openssl rand -hex 24`"
            )
        if self.read_token and self.read_token == (self.token or self.read_token):
            raise InputError("the read-only token needs a different full token beside it (TILEWRIGHT_TOKEN)")
        if not all(re.fullmatch(r"[!-~]*", token or "") for token in (self.token, self.read_token)):
            raise InputError("a token must be printable ASCII with no spaces, to travel in a header")

    def level_of_token(self, given: str) -> Level:
        if not self.token:
            return "write"
        write, read = (
            hmac.compare_digest(_digest(given), _digest(token or ""))
            for token in (self.token, self.read_token)
        )
        return "write" if write else "read" if read and self.read_token else "none"

    def level_of_cookie(self, cookie: str) -> Level:
        if not self.token:
            return "write"
        signed_in = (level for level, ends in self._sessions.items() if ends.get(cookie, 0) > time.time())
        return next(signed_in, "none")

    def sign_in(self, level: Level) -> str:
        """A cookie for a new session. It says nothing of the token."""
        cookie, sessions = secrets.token_urlsafe(32), self._sessions[level]
        sessions[cookie] = time.time() + SESSION_SECONDS
        if len(sessions) > MAX_SESSIONS:
            del sessions[next(iter(sessions))]
        return cookie

    def sign_out(self, cookie: str) -> None:
        """Copies of the cookie stop working too."""
        for sessions in self._sessions.values():
            sessions.pop(cookie, None)

    def knows_host(self, host: str) -> bool:
        """Any other name could be one that another site has pointed at this address."""
        name = _host_name(f"//{host}")
        if _is_loopback(name) or self._lists(name):
            return True
        return not _is_loopback(self.bind) and (
            _address(name) is not None or name in (self.bind.lower(), socket.gethostname().lower())
        )

    def knows_origin(self, origin: str, host: str) -> bool:
        """Our own pages, or those same pages behind a proxy that rewrites Host."""
        if origin.lower() in (f"http://{host.lower()}", f"https://{host.lower()}"):
            return True
        return _is_loopback(_host_name(f"//{host}")) and self._lists(_host_name(origin))

    def _lists(self, name: str) -> bool:
        return bool(name) and name in (_host_name(f"//{listed}") for listed in self.host_names)


def _digest(token: str) -> bytes:
    """Digests have one length, so comparing them tells nothing of a token's own."""
    return hashlib.sha256(token.encode(errors="replace")).digest()


def _host_name(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    return name in ("localhost", "127.0.0.1") or bool((address := _address(name)) and address.is_loopback)
