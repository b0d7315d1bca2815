"""A real server, a proxy that injects faults before it, and a way to test both clients with one test."""

import inspect
import json
import os
import socket
import subprocess
import threading
import time
from collections.abc import AsyncGenerator, Callable, Iterator
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Self

import httpx
from anyio.from_thread import BlockingPortal

import sandhold

Connect = Callable[..., sandhold.Client]
PATIENCE = 30

FILES = """
x-box: &box {target: process, command: [sleep, "600"], labels: {team: ml}}
sandboxes:
  dev-7: {<<: *box, workdir: dev-7, idleAfter: 15m}
  brief: {<<: *box, workdir: brief, idleAfter: 2s}
  plain: {<<: *box, workdir: plain}
"""


def eventually(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)


class Server:
    """`sandhold watch --listen`, with sandboxes that are processes."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.address = f"unix://{folder}/api.sock"
        self.process: subprocess.Popen[bytes] | None = None
        no_engines = {
            "DOCKER_HOST": f"unix://{folder}/docker.sock",
            "CONTAINER_HOST": f"unix://{folder}/podman.sock",
            "KUBECONFIG": f"{folder}/kubeconfig",
            "LIBVIRT_DEFAULT_URI": f"qemu+unix:///system?socket={folder}/libvirt.sock",
        }
        self._options = {"cwd": folder, "env": {"PATH": os.environ["PATH"], "HOME": str(folder), **no_engines}}
        (folder / "sandboxes.yaml").write_text(FILES)

    def run(self, *args: str) -> str:
        return subprocess.check_output([os.environ["SANDHOLD"], *args], text=True, **self._options).strip()

    def token(self, scopes: str) -> str:
        return self.run("token", "create", "harness", "--scope", scopes)

    def start(self, *flags: str, tcp: bool = False) -> None:
        family, place = socket.AF_UNIX, self.address.removeprefix("unix://")
        if tcp:
            with socket.create_server(("127.0.0.1", 0)) as spare:
                family, place = socket.AF_INET, spare.getsockname()
            self.address = f"127.0.0.1:{place[1]}"
        command = [os.environ["SANDHOLD"], "watch", "--listen", self.address, *flags]
        self.process = subprocess.Popen(command, **self._options)

        def listens() -> bool:
            assert self.process.poll() is None, "the server has exited"
            with socket.socket(family) as probe:
                return probe.connect_ex(place) == 0

        eventually(listens)

    def close(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
        (self.folder / "sandboxes.yaml").write_text(FILES)
        for sandbox in json.loads(self.run("status", "-o", "json"))["sandboxes"]:
            if sandbox["phase"] == "Running":
                self.run("hold", sandbox["name"], "--reason", "the test is over", "--grace", "0s")


Fault = Callable[[], httpx.Response | None]


class Proxy(ThreadingHTTPServer):
    """Records requests, and passes them on. Each first meets the next of `faults`, which may answer it."""

    def __init__(self, server: Server) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.requests: list[dict[str, object]] = []
        self.faults: Iterator[Fault] = iter(())
        self.upstream = httpx.HTTPTransport(uds=server.address.removeprefix("unix://"), verify=False)
        self._closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def hang(self) -> httpx.Response:
        self._closed.wait()
        return httpx.Response(504)

    def handle_error(self, *_: object) -> None:
        """A client that has given up is no error."""

    def close(self) -> None:
        self._closed.set()
        self.shutdown()
        self.server_close()
        self.upstream.close()


class _Handler(BaseHTTPRequestHandler):
    server: Proxy

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(json.loads(body[body.index(b"{") :]))
        response = next(self.server.faults, lambda: None)()
        if response is None:
            headers = {"Content-Type": self.headers["Content-Type"]}
            request = httpx.Request("POST", "http://localhost" + self.path, headers=headers, content=body)
            response = self.server.upstream.handle_request(request)
        self.send_response(response.status_code)
        for name, value in response.headers.items():
            if name != "transfer-encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(response.read())


class Awaited:
    """Makes an AsyncClient, or a lease of one, look like its blocking twin."""

    def __init__(self, target: object, portal: BlockingPortal) -> None:
        self._target, self._portal = target, portal

    def __getattr__(self, name: str) -> object:
        value = getattr(self._target, name)
        if inspect.iscoroutinefunction(value):
            return lambda *args, **kwargs: self._portal.call(partial(value, *args, **kwargs))
        if name == "lease":
            return lambda *args, **kwargs: Awaited(value(*args, **kwargs), self._portal)
        if name == "watch_sandboxes":
            return lambda *args: self._iterate(value(*args))
        return value

    def __enter__(self) -> Self:
        self._portal.call(self._target.__aenter__)
        return self

    def __exit__(self, *exception: object) -> None:
        self._portal.call(self._target.__aexit__, *exception)

    def _iterate(self, stream: AsyncGenerator[object, None]) -> Iterator[object]:
        try:
            while (message := self._portal.call(anext, stream, None)) is not None:
                yield message
        finally:
            self._portal.call(stream.aclose)
