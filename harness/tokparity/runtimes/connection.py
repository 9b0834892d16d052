"""Send HTTP requests to a server under test. The client of each server's API is built on this."""

from contextlib import suppress
from typing import Any

import requests

from tokparity.core.errors import UnavailableError


class Connection:
    called = "server"
    """What an error calls the other side."""
    tries = 4
    """A server may close a connection that it has promised to keep, and every request of ours can be repeated."""

    def __init__(self, url: str, is_ours: bool = False) -> None:
        """`is_ours` says that we started the server, on this machine, to which no proxy leads."""
        self.url = url
        self.session = requests.Session()
        self.session.trust_env = not is_ours

    def http(self, method: str, url: str, **how: Any) -> requests.Response:
        """Send a request, with the keywords of `requests`. Raises `UnavailableError` if nothing answers."""
        try:
            for _ in range(self.tries - 1):
                with suppress(requests.ConnectionError):
                    return self._once(method, url, **how)
            return self._once(method, url, **how)
        except requests.RequestException as error:
            raise UnavailableError(
                f"no {self.called} answers at {self.url} ({type(error).__name__}). Is it running?"
            ) from None

    def _once(self, method: str, url: str, **how: Any) -> requests.Response:
        return self.session.request(method, url, **how)
