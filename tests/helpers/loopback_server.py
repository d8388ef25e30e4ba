"""A web server on loopback, for tests of downloads."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from typing import NamedTuple

import pooch

from connembed.datasets import atlas_catalogue

LOGIN_PAGE = b"\n<!DOCTYPE html>\n<html><body>Please sign in to the campus network</body></html>"


class LoopbackServer(NamedTuple):
    """`faults` lists a path's first responses: an HTTP status, other content, or "truncated"."""

    url: str
    files: dict
    faults: dict
    requests: list


@contextmanager
def serve_files(monkeypatch):
    """Run a server, redirect the atlas catalogue's URLs to it, and disable pooch's retry delay."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            pending = server.faults.get(self.path)
            response = pending.pop(0) if pending else server.files.get(self.path, 404)
            if isinstance(response, int):
                return self.send_error(response)
            body = response if isinstance(response, bytes) else server.files[self.path]
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return self.wfile.write(body if body is response else body[: len(body) // 2])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        server = LoopbackServer(f"http://127.0.0.1:{httpd.server_port}", {}, {}, [])
        monkeypatch.setattr(pooch.core, "time", SimpleNamespace(sleep=lambda _: None))
        for host in ("OSF", "AAL", "HARVARD_OXFORD", "MSDL", "SCHAEFER"):
            monkeypatch.setattr(atlas_catalogue, f"{host}_URL", f"{server.url}/{host}")
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            httpd.shutdown()
