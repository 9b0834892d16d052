"""The hub as a scan uses it: each thing is asked for once, and nothing is written into the user's own hub cache."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar
from urllib.parse import quote

from tokparity.core.atomic import write_text
from tokparity.core.cache import HUB, cache_dir
from tokparity.core.errors import TokparityError
from tokparity.sources.candidates import Candidate, on_the_card
from tokparity.sources.client import hub_settings, is_offline, models_of
from tokparity.sources.hub import ModelFiles, find_model
from tokparity.sources.waiting import RateLimitedError

Result = TypeVar("Result")
_KEPT_SECONDS = 24 * 3600


class ScanHub:
    def __init__(self) -> None:
        self._models: dict[str, ModelFiles | TokparityError] = {}
        self._lists: dict[str, list[Any]] = {}
        self.limited: RateLimitedError | None = None
        """Once the hub has asked for a longer wait than a run makes, it gets no more requests."""

    def _fetched(self, fetch: Callable[[], Result]) -> tuple[Result, bool]:
        """Fetch into our own cache, or failing that read the user's. Tell too whether the hub failed to answer."""
        try:
            with hub_settings(cache_dir() / HUB, offline=is_offline() or bool(self.limited)):
                return fetch(), bool(self.limited)
        except TokparityError as error:
            if isinstance(error, RateLimitedError):
                self.limited = error
            hub_failed = not is_offline()
            with suppress(TokparityError), hub_settings(None, offline=True):
                return fetch(), hub_failed
            raise self.limited or error from None

    def model(self, source: str, _trust_remote_code: bool = False) -> ModelFiles:
        if source not in self._models:
            try:
                files, hub_failed = self._fetched(lambda: find_model(source))
                self._models[source] = replace(files, may_be_stale=True) if hub_failed and files.repo else files
            except TokparityError as error:
                self._models[source] = error
        if isinstance(found := self._models[source], TokparityError):
            raise found
        return found

    def card(self, repo: str) -> list[Candidate]:
        """List what a repository's card suggests, which is nothing if the card cannot be had."""
        return list(map(Candidate._make, self._kept_for_a_day(f"card of {repo}", lambda: on_the_card(repo))))

    def listing(self, publisher: str) -> list[str]:
        """List a publisher's models, or none if the hub does not."""
        return self._kept_for_a_day(f"models of {publisher}", lambda: models_of(publisher))

    def _kept_for_a_day(self, name: str, fetch: Callable[[], list[Any]]) -> list[Any]:
        path = cache_dir() / HUB / f"{quote(name, safe='')}.json"
        if name not in self._lists:
            with suppress(OSError, ValueError):
                if time.time() - path.stat().st_mtime < _KEPT_SECONDS:
                    self._lists[name] = json.loads(path.read_bytes())
        if name not in self._lists:
            self._lists[name] = []
            with suppress(TokparityError):
                self._lists[name], _ = self._fetched(fetch)
                write_text(path, json.dumps(self._lists[name]))
        return self._lists[name]
