"""The hub as a scan uses it: each model is asked for once, and nothing is written into the user's own hub cache."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from tokparity.core.cache import HUB, cache_dir
from tokparity.core.errors import TokparityError
from tokparity.reference.answers import Answers
from tokparity.sources.client import hub_settings, is_offline
from tokparity.sources.hub import ModelFiles, find_model
from tokparity.sources.nominees import Nominee, on_the_card
from tokparity.sources.waiting import RateLimitedError

Result = TypeVar("Result")

_CARD_SECONDS = 24 * 3600


class Shelf:
    def __init__(self) -> None:
        self._models: dict[str, ModelFiles | TokparityError] = {}
        self._cards: dict[str, list[Nominee]] = {}
        self.limited: RateLimitedError | None = None
        """Once the hub has asked for a longer wait than a run makes, it gets no more requests."""

    def _fetched(self, fetch: Callable[[], Result]) -> Result:
        """Fetch into our own cache. Failing that, read what the user's holds."""
        try:
            with hub_settings(cache_dir() / HUB, offline=is_offline() or bool(self.limited)):
                return fetch()
        except TokparityError as error:
            self.limited = error if isinstance(error, RateLimitedError) else self.limited
            with suppress(TokparityError), hub_settings(None, offline=True):
                return fetch()
            raise self.limited or error from None

    def model(self, repo: str, _trust_remote_code: bool = False) -> ModelFiles:
        if repo not in self._models:
            try:
                self._models[repo] = self._fetched(lambda: find_model(repo))
            except TokparityError as error:
                self._models[repo] = error
        if isinstance(found := self._models[repo], TokparityError):
            raise found
        return found

    def card(self, repo: str) -> list[Nominee]:
        """List what a repository's card nominates, which is nothing if the card cannot be had."""

        def read() -> list[tuple[object, ...]]:
            return list(map(tuple, self._fetched(lambda: on_the_card(repo))))

        if repo not in self._cards:
            self._cards[repo] = []
            with suppress(TokparityError):
                kept = Answers(None).get(("card", repo, int(time.time() // _CARD_SECONDS)), read)
                self._cards[repo] = list(map(Nominee._make, kept))
        return self._cards[repo]
