"""The HTTP side of a server that speaks OpenAI's API. Each request may cost money, and carries the user's key."""

import ipaddress
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qs, urlsplit

import requests
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from tokparity.core.errors import UnavailableError
from tokparity.core.notation import listing, show
from tokparity.runtimes.connection import Connection
from tokparity.runtimes.interface import MAX_REQUESTS, REQUEST_LOG

KEY = "TOKPARITY_API_KEY"
_MOST_TO_ANOTHER_MACHINE = 1000
_MAX_WAITS = 5
_NO_SUCH_ROUTE = (404, 405, 501)


def request_limit(address: str, allowed: int | None) -> int | None:
    """Give how many requests a run may send there, or None for any number."""
    host = urlsplit(address).hostname or ""
    is_local = host == "localhost"
    with suppress(ValueError):
        is_local = ipaddress.ip_address(host).is_loopback
    return allowed if allowed or is_local else _MOST_TO_ANOTHER_MACHINE


class RejectedRequestError(ValueError):
    """The server has answered one request with an error."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"HTTP {status}: {message}")
        self.status = status


class OpenAiApi(Connection):
    tries = 2

    def __init__(self, address: str, key: str | None, is_ours: bool = False) -> None:
        url, _, query = address.partition("?")
        url = url.rstrip("/").removesuffix("/chat/completions")
        self.base = url if urlsplit(url).path else f"{url}/v1"
        """OpenAI's own routes are under this URL."""
        super().__init__(self.base, is_ours)
        self.root = self.base.removesuffix("/v1")
        self.model = next(iter(parse_qs(query).get("model", ())), None)
        self.patience = 0.0
        """So many seconds may still be spent on waits that the server asks for."""
        self._key = key
        self.session.auth = self._authorized  # Any `auth` also keeps a .netrc from speaking.
        self._limit = request_limit(address, int(os.environ.get(MAX_REQUESTS) or 0) or None)

    def _authorized(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"
        return request

    def choose_the_model(self) -> None:
        """Take the server's only model, unless the URL names one."""
        if self.model:
            return
        names = []
        with suppress(LookupError, TypeError, ValueError):
            names = [str(model["id"]) for model in self.request(f"{self.base}/models")["data"]]
        if len(names) != 1:
            has = (
                f"has {listing([*map(show, names[:5]), *(['more'] if names[5:] else [])])}"
                if names
                else "lists no model"
            )
            raise UnavailableError(
                f"the server at {self.base} {has}. Name one: --impl 'openai:{self.base}?model=NAME'."
            )
        self.model = names[0]

    def request(self, url: str, body: Mapping[str, Any] | None = None) -> Any:
        """Return the JSON of an answer. Raises `LookupError` for a missing route, and `RejectedRequestError`."""
        response = self._answer(url, None if body is None else {"model": self.model, **body})
        if response.is_redirect:
            host = urlsplit(response.headers["Location"]).netloc or "another path"
            raise UnavailableError(
                f"{url} redirects to {host}, where nothing was sent. If you trust it, name that URL."
            )
        if response.status_code in (401, 403):
            raise UnavailableError(f"the server at {self.base} wants an API key, or another one. Set {KEY}.")
        said = response.text.replace(self._key, "KEY") if self._key else response.text
        if response.status_code in _NO_SUCH_ROUTE:
            raise LookupError(f"HTTP {response.status_code} from {url}: {said[:200]}")
        if not response.ok:
            raise RejectedRequestError(response.status_code, said[:300])
        return response.json()

    def _answer(self, url: str, body: Mapping[str, Any] | None) -> requests.Response:
        for waits in range(_MAX_WAITS + 1):
            response = self.http("GET" if body is None else "POST", url, json=body, allow_redirects=False)
            if response.status_code not in (429, 502, 503, 504):
                return response
            seconds: float = 2**waits
            with suppress(InvalidHeader, ValueError, OverflowError):
                seconds = Retry().parse_retry_after(response.headers.get("Retry-After", ""))
            if waits == _MAX_WAITS or seconds > self.patience:
                break
            self.patience -= seconds
            time.sleep(seconds)
        raise UnavailableError(
            f"the server at {self.base} is busy or limits requests (HTTP {response.status_code}), for longer than a "
            "run waits. Try again later, or raise --timeout."
        )

    def _once(self, method: str, url: str, **how: Any) -> requests.Response:
        self._count_a_request()
        return super()._once(method, url, **how)

    def _count_a_request(self) -> None:
        """Add a byte to a file that all the workers of a command share."""
        if self._limit is None or REQUEST_LOG not in os.environ:
            return
        with open(os.environ[REQUEST_LOG], "ab", buffering=0) as log:  # noqa: PTH123
            log.write(b".")
            if log.tell() > self._limit:
                raise UnavailableError(f"{self._limit:,} requests were sent, which is the limit. Raise --max-requests.")
