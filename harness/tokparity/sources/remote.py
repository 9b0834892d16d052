"""Read the header of a GGUF on a web server, by range requests."""

import re
import time
from urllib.parse import urlsplit

import requests
from huggingface_hub import constants
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]
from urllib3.exceptions import HTTPError

from tokparity.core.errors import AbsentError, TokparityError
from tokparity.sources.client import TIMEOUT_SECONDS
from tokparity.sources.waiting import patiently
from tokparity.vocab.header import Header, parse_header
from tokparity.vocab.length import Tensors, survey_tensors

_TRIES = 4
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


def read_remote(url: str, name: str) -> tuple[Header, Tensors]:
    """Return a remote GGUF's header, and what its list of tensors shows."""
    with requests.Session() as session:
        ranges = _Ranges(session, url, name)
        header = parse_header(ranges.fetch, name)
        return header, survey_tensors(ranges.fetch, ranges.length, header)


def is_the_hub(url: str) -> bool:
    return urlsplit(url)[:2] == urlsplit(constants.ENDPOINT)[:2]


class _Ranges:
    def __init__(self, session: requests.Session, url: str, name: str) -> None:
        self._session, self._url, self._name = session, url, name
        # `requests` drops the token again when a redirect leaves the host.
        self._headers = {"Accept-Encoding": "identity", **(build_hf_headers() if is_the_hub(url) else {})}
        self._whole: requests.Response | None = None
        self._start, self._ended = bytearray(), False
        self.length: int | None = None
        """The size of the whole file, once the server has told it."""

    def fetch(self, offset: int, length: int) -> bytes:
        """Return a range of the file, which is downloaded from its start so that no byte is fetched twice."""
        if (missing := offset + length - len(self._start)) > 0 and not self._ended:
            more = self._download(len(self._start), missing)
            self._start += more
            self._ended = len(more) < missing
        return bytes(memoryview(self._start)[offset : offset + length])

    def _download(self, offset: int, length: int) -> bytes:
        for attempt in range(_TRIES):
            time.sleep(0.25 * (2**attempt - 1))
            try:
                return self._fetch_once(offset, length)
            except (requests.RequestException, HTTPError, OSError) as error:
                self._whole, last = None, error
        offline = ", or set HF_HUB_OFFLINE=1 to check a cached copy" if is_the_hub(self._url) else ""
        raise TokparityError(
            f"cannot read {self._name} after {_TRIES} tries ({last}). Check the address and the network{offline}."
        )

    def _get(self, headers: dict[str, str]) -> requests.Response:
        response = self._session.get(self._url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS)
        if response.status_code in _PASSING_STATUSES:
            with response:
                response.raise_for_status()
        return response

    def _fetch_once(self, offset: int, length: int) -> bytes:
        if self._whole is not None:
            return _read(self._whole, length)
        headers = {**self._headers, "Range": f"bytes={offset}-{offset + length - 1}"}
        response = patiently(lambda: self._get(headers), self._name)
        if response.status_code == requests.codes.ok:
            # The server ignores ranges. Reads come in order, so its one stream serves them all.
            if (length_told := response.headers.get("Content-Length", "")).isdecimal():
                self.length = int(length_told)
            _read(response, offset)
            self._whole = response
            return _read(response, length)
        with response:
            if response.status_code == requests.codes.range_not_satisfiable:
                return b""
            if response.status_code != requests.codes.partial_content:
                denied = response.status_code in (401, 403)
                way = "If it is gated or private, set HF_TOKEN." if denied else "Check the address."
                kind = AbsentError if response.status_code == requests.codes.not_found else TokparityError
                raise kind(f"cannot read {self._name}: the server answers {response.status_code}. {way}")
            sent = re.match(r"bytes (\d+)-(\d+)/(\d*)", response.headers.get("Content-Range", ""))
            if not sent or int(sent[1]) != offset:
                raise TokparityError(
                    f"cannot read {self._name}: the server sent another range. Download the file instead."
                )
            self.length = int(sent[3]) if sent[3] else None
            data = _read(response, length)
        # A server may cap the length of a range.
        more = data and len(data) < length and sent[3] and offset + len(data) < int(sent[3])
        return data + self._fetch_once(offset + len(data), length - len(data)) if more else data


def _read(response: requests.Response, length: int) -> bytes:
    data = bytearray()
    while len(data) < length and (chunk := response.raw.read(length - len(data))):
        data += chunk
    return bytes(data)
