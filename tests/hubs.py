"""A web server on loopback that stands in for the hub and for other hosts of files."""

import hashlib
import http.server
import json
import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from urllib.parse import unquote, urlsplit


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command == "HEAD":
            return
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


class HubHandler(Handler):
    """Serves `o/r` as the hub's API does. `server.refusals` holds the status and headers of the next answers."""

    def do_GET(self):
        server, path = self.server, urlsplit(self.path).path
        server.asked.append(f"{self.command} {path}")
        found = re.fullmatch(r"(?:/api/models)?/o/r/(revision|tree|resolve)/([^/]+)/?(.*)", path)
        if not found:
            return self.answer(404, X_Error_Code="RepoNotFound")
        if server.refusals:
            status, headers = server.refusals.pop(0)
            return self.answer(status, **headers)
        view, revision, name = map(unquote, found.groups())
        commit = server.refs.get(revision, revision)
        if (files := server.commits.get(commit)) is None:
            return self.answer(404, X_Error_Code="RevisionNotFound")
        if view == "revision":
            told = {"id": "o/r", "sha": commit, "siblings": [{"rfilename": name} for name in files]}
            return self.answer(200, json.dumps(told).encode())
        if view == "tree":
            told = [{"type": "file", "path": name, "size": len(data), "oid": sha(data)} for name, data in files.items()]
            return self.answer(200, json.dumps(told).encode())
        if (data := files.get(name)) is None:
            return self.answer(404, X_Error_Code="EntryNotFound", X_Repo_Commit=commit)
        if wanted := re.match(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            start, body = int(wanted[1]), data[int(wanted[1]) : int(wanted[2]) + 1]
            return self.answer(206, body, Content_Range=f"bytes {start}-{start + len(body) - 1}/{len(data)}")
        return self.answer(200, data, X_Repo_Commit=commit, ETag=f'"{sha(data)}"')

    do_HEAD = do_GET


def sha(data):
    return hashlib.sha1(data).hexdigest()


@contextmanager
def repository():
    """A hub with one repository. `push(files, ref)` makes a commit of just those files, and gives its hash."""

    def push(files, ref="main"):
        commit = server.refs[ref] = sha(b"%d" % len(server.commits))
        server.commits[commit] = {name: path.read_bytes() for name, path in files.items()}
        return commit

    with serving({}, handler=HubHandler) as server:
        vars(server).update(refs={}, commits={}, asked=[], refusals=[], push=push)
        yield server


@contextmanager
def serving(routes, ranges=True, hiccups=False, handler=Handler, **error_headers):
    """A route is a path's start, and gives bytes, a status, or an address to redirect to."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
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


def with_hub(hub_url, tmp_path, *arguments, **more):
    """In a process of its own, because the hub's client reads its address once."""
    env = {**os.environ, "HF_ENDPOINT": hub_url, "HF_TOKEN": "secret", "HF_HOME": str(tmp_path / "hf"), **more}
    command = [sys.executable, "-m", "tokparity", *map(str, arguments)]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)
