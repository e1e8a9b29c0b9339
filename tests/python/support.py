"""A caller of the API and a subscriber, for the checks that run outside Rust."""

import json
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, TypeVar

T = TypeVar("T")
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(method: str, url: str, headers: dict[str, str], body: bytes | None = None) -> tuple[int, str]:
    try:
        with OPENER.open(urllib.request.Request(url, body, headers, method=method), timeout=40) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


@dataclass
class Api:
    url: str
    key: str

    def call(self, method: str, path: str, body: object = None, expect: int = 200) -> Any:
        headers = {"authorization": f"Bearer {self.key}", "content-type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        status, text = fetch(method, f"{self.url}/api/v3/webhook{path}", headers, data)
        assert status == expect, f"{method} {path}: {status} {text}"
        return json.loads(text) if text else None


@dataclass
class Request:
    headers: dict[str, str]
    body: str


class Subscriber:
    """Answers with the given statuses in turn. The last one repeats."""

    def __init__(self, *statuses: int) -> None:
        self.requests: list[Request] = []
        requests = self.requests

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["content-length"])).decode()
                self.send_response(statuses[min(len(requests), len(statuses) - 1)])
                requests.append(Request({name.lower(): value for name, value in self.headers.items()}, body))
                self.end_headers()

            def log_message(self, format: str, *args: object) -> None:
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, daemon=True).start()


def eventually(what: str, probe: Callable[[], T], seconds: int = 60) -> T:
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, f"never happened: {what}"
        time.sleep(0.5)
    print(f"ok: {what}", flush=True)
    return found
