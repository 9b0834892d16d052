"""A web server on loopback that stands in for the hub and for other hosts of files."""

import hashlib
import http.server
import json
import re
import threading
import time
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.parse import parse_qs, unquote, urlsplit

import requests
from huggingface_hub import constants, file_download, hf_hub_url
from huggingface_hub.utils import _http

from tokparity.sources import remote, waiting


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

    do_HEAD = do_GET


class HubHandler(Handler):
    """Serves `o/r` as the hub's API does.

    `server.refusals` holds the status and headers of the next answers, and `server.broken` the status of each request
    that fits a pattern. A `server.mirror` answers every miss with a bare 404, serves only branches, and names a commit
    that it does not hold. `server.listed` replaces the names in every listing. `server.others` holds the commit of each
    further repository, or None for a gated one, and `server.cards` the card of each repository of GGUFs.
    """

    def missing(self, code, **headers):
        self.answer(404, **({} if self.server.mirror else {"X_Error_Code": code, **headers}))

    def do_GET(self):
        server, (_, _, path, query, _) = self.server, urlsplit(self.path)
        server.asked.append(request := f"{self.command} {path}")
        server.urls.append(self.path)
        if path == "/api/models":
            author = parse_qs(query)["author"][0].lower()
            told = [{"id": repo} for repo in server.others if repo.lower().startswith(f"{author}/")]
            return self.answer(200, json.dumps(told).encode())
        if card := server.cards.get(repo := path.removeprefix("/api/models/")):
            siblings = [{"rfilename": name} for name in server.commits.get(server.others.get(repo), ())]
            return self.answer(200, json.dumps({"id": repo, "cardData": card, "siblings": siblings}).encode())
        found = re.fullmatch(r"(?:/api/models)?/([^/]+/[^/]+)/(revision|tree|resolve)/([^/]+)/?(.*)", path)
        if not found or found[1] not in ("o/r", *server.others):
            return self.missing("RepoNotFound")
        if server.others.get(found[1], "") is None:
            return self.answer(403, X_Error_Code="GatedRepo")
        if server.refusals:
            status, headers = server.refusals.pop(0)
            return self.answer(status, **headers)
        for pattern, status in server.broken.items():
            if re.search(pattern, request):
                return self.answer(status) if status else None
        repo, view, revision, name = map(unquote, found.groups())
        commit = server.others.get(repo) or server.refs.get(revision, None if server.mirror else revision)
        if (files := server.commits.get(commit)) is None:
            return self.missing("RevisionNotFound")
        names = files if server.listed is None else server.listed
        if view == "revision":
            siblings = [{"rfilename": name} for name in list(names)[: server.most_siblings]]
            told = {"id": repo, "sha": "0" * 40 if server.mirror else commit, "siblings": siblings}
            return self.answer(200, json.dumps(told).encode())
        if view == "tree":
            inside = [one for one in names if one.rpartition("/")[0] == name or "recursive=true" in query.lower()]
            told = [{"type": "file", "path": one, "size": 1, "oid": sha(one.encode())} for one in inside]
            return self.answer(200, json.dumps(told).encode()) if told or not name else self.missing("EntryNotFound")
        if (data := files.get(name)) is None:
            return self.missing("EntryNotFound", X_Repo_Commit=commit)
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
        vars(server).update(refs={}, commits={}, asked=[], urls=[], others={}, cards={}, refusals=[], push=push)
        vars(server).update(mirror=False, listed=None, most_siblings=None, broken={})
        yield server


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 64  # Files are asked for several at a time, and a dropped connection waits a second.


@contextmanager
def serving(routes, ranges=True, hiccups=False, handler=Handler, **error_headers):
    """A route is a path's start, and gives bytes, a status, or an address to redirect to."""
    with Server(("127.0.0.1", 0), handler) as server:
        vars(server).update(
            routes=routes, ranges=ranges, hiccups=hiccups, error_headers=error_headers, sent=0, tokens=[]
        )
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.002,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def listing(repo, names):
    told = json.dumps({"id": repo, "siblings": [{"rfilename": name} for name in names]}).encode()
    return {f"/api/models/{repo}/tree": 404, f"/api/models/{repo}": told}


def use_hub(monkeypatch, url, tmp_path):
    """Point the hub's client in this process at `url`, with an empty cache. Return the waits, which take no time."""
    monkeypatch.setattr(constants, "ENDPOINT", url)
    template = url + "/{repo_id}/resolve/{revision}/{filename}"
    for module in (constants, file_download):  # Older clients keep a copy.
        monkeypatch.setattr(module, "HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
    assert hf_hub_url("o/r", "file").startswith(url)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hf/hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setenv("HF_TOKEN", "secret")
    waits = []
    monkeypatch.setattr(waiting, "time", SimpleNamespace(sleep=waits.append))
    for module in (remote, _http, file_download):
        monkeypatch.setattr(module, "time", SimpleNamespace(**vars(time) | {"sleep": lambda _: None}))
    return waits


def create_in_ollama(url, name, whole, **more):
    digest = f"sha256:{hashlib.sha256(whole.read_bytes()).hexdigest()}"
    requests.post(f"{url}/api/blobs/{digest}", data=whole.read_bytes()).raise_for_status()
    body = {"model": name, "files": {"m.gguf": digest}, "parameters": {"num_thread": 1}, **more}
    requests.post(f"{url}/api/create", json=body).raise_for_status()
