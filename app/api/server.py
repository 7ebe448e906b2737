"""Running the service on uvicorn."""

import logging
import socket
import sys
from types import FrameType

import uvicorn

from app.api.application import create_app
from app.api.service import Service
from app.store.database import describe
from tiling.errors import InputError

_SHUTDOWN_SECONDS = 5


class _Server(uvicorn.Server):
    def __init__(self, service: Service) -> None:
        # No access log: a URL can hold anything, even a token pasted by mistake.
        config = uvicorn.Config(
            create_app(service),
            access_log=False,
            log_level="warning",
            server_header=False,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        super().__init__(config)
        self._service = service

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._service.end_streams()
        super().handle_exit(sig, frame)


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InputError(f"cannot listen on {host} port {port}: {error.strerror}") from None
    # Connections inherit this. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(service: Service, listener: socket.socket) -> None:
    log = logging.getLogger("tilewright")
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    server = _Server(service)
    host, port = listener.getsockname()[:2]
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    print(f"Tilewright is at {url} (API: {url}/docs; registry: {describe(service.store.engine)})", flush=True)
    server.run([listener])
