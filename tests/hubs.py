"""A web server on loopback that stands in for the hub and for other hosts of files."""

import http.server
import json
import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        try:
            self.wfile.write(body)
            self.server.sent += len(body)
        except OSError:
            pass

    def do_GET(self):
        server = self.server
        server.tokens.append(self.headers.get("Authorization"))
        route = next((value for prefix, value in server.routes.items() if self.path.startswith(prefix)), 404)
        wanted = re.match(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if server.hiccups and len(server.tokens) % 3 == 1:
            self.answer(503)
        elif isinstance(route, int):
            self.answer(route, **server.error_headers)
        elif isinstance(route, str):
            self.answer(302, Location=route)
        elif wanted and server.ranges:
            body = route[int(wanted[1]) : int(wanted[2]) + 1]
            self.answer(206, body, Content_Range=f"bytes {wanted[1]}-{int(wanted[1]) + len(body) - 1}/{len(route)}")
        else:
            self.answer(200, route)


@contextmanager
def serving(routes, ranges=True, hiccups=False, **error_headers):
    """A route is a path's start, and gives bytes, a status, or an address to redirect to."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(
            routes=routes, ranges=ranges, hiccups=hiccups, error_headers=error_headers, sent=0, tokens=[]
        )
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def listing(repo, names):
    return {f"/api/models/{repo}": json.dumps({"id": repo, "siblings": [{"rfilename": n} for n in names]}).encode()}


def hub_with(repo, files):
    contents = {f"/{repo}/resolve/main/{name}": path.read_bytes() for name, path in files.items()}
    return serving(listing(repo, files) | contents)


def with_hub(hub_url, tmp_path, *arguments):
    """In a process of its own, because the hub's client reads its address once."""
    env = {**os.environ, "HF_ENDPOINT": hub_url, "HF_TOKEN": "secret", "HF_HOME": str(tmp_path / "hf")}
    command = [sys.executable, "-m", "tokparity", *map(str, arguments)]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)
