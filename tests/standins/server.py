"""A loopback HTTP server that records requests and can be told to misbehave."""

import json
import threading
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    cut: bool = False  # promise the whole body, send half
    delay: float = 0

    @classmethod
    def json(cls, content, status=200):
        return cls(status, json.dumps(content).encode(), {"Content-Type": "application/json"})


def part_of(content, headers):
    """The reply to a request for a file, or for one range of its bytes."""
    if "Range" not in headers:
        return Reply(body=content)
    first, last = headers["Range"].removeprefix("bytes=").split("-")
    start, stop = int(first), min(int(last or len(content)) + 1, len(content))
    if start >= len(content):
        return Reply(416)
    return Reply(206, content[start:stop], {"Content-Range": f"bytes {start}-{stop - 1}/{len(content)}"})


class Server:
    """A context manager. `requests` lists the paths asked for, with their queries."""

    def __init__(self):
        self.requests = []
        self.down = False  # answer everything with 503
        self._faults = []
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def answer(self, method, path, headers, body):
        raise NotImplementedError

    def fail(self, fault, *, times=1, on=""):
        """Answer the next requests whose path holds `on` with a status, a Reply, or "cut"."""
        self._faults += [(on, fault)] * times

    def recover(self):
        self._faults.clear()

    def _reply(self, method, path, headers, body):
        with self._lock:
            self.requests.append(path)
            if self.down:
                return Reply(503)
            planned = next((entry for entry in self._faults if entry[0] in path), None)
            if not planned:
                return self.answer(method, path, headers, body)
            self._faults.remove(planned)
            fault = planned[1]
            if fault == "cut":
                return replace(self.answer(method, path, headers, body), cut=True)
            return Reply(fault) if isinstance(fault, int) else fault

    def __enter__(self):
        server = self

        class Handler(BaseHTTPRequestHandler):
            def respond(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                reply = server._reply(self.command, unquote(self.path), self.headers, body)
                if server._closed.wait(reply.delay):
                    return
                try:
                    self.send_response(reply.status)
                    for name, value in ({"Content-Length": len(reply.body)} | reply.headers).items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(reply.body[: len(reply.body) // 2] if reply.cut else reply.body)
                except ConnectionError:
                    pass

            do_GET = do_POST = do_DELETE = respond

            def log_message(self, *args):
                pass

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._closed.set()
        self._http.shutdown()
        self._http.server_close()


class FileServer(Server):
    def __init__(self, files):
        super().__init__()
        self.files = files

    def answer(self, method, path, headers, body):
        parts = urlsplit(path)
        name = parts.path.lstrip("/")
        if isinstance(self.files, Path):
            found = self.files / name if (self.files / name).is_file() else None
        else:
            found = self.files.get(f"{name}?{parts.query}", self.files.get(name))
        if found is None:
            return Reply(404)
        return Reply(body=found.read_bytes() if isinstance(found, Path) else found)


def serve_files(files):
    """Serve a folder, or a dict from names without a leading slash to bytes or paths, which may change meanwhile.

    with serve_files({"a/b.txt": b"..."}) as server:
        fetch(f"{server.url}/a/b.txt", "b.txt")
    """
    return FileServer(files)
