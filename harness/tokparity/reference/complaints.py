"""Collect what transformers says against a tokenizer while it loads it. Its log is otherwise kept quiet."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler

from tokparity.sources.hub import ModelFiles

_MAX_RECORDS = 1000


def _is_about_a_tokenizer(module: str) -> bool:
    return "tokeniz" in module


@contextmanager
def complaints(files: ModelFiles) -> Iterator[list[str]]:
    """The list is filled when the block ends. transformers must have been imported."""
    found: list[str] = []
    logger, handler = logging.getLogger("transformers"), BufferingHandler(_MAX_RECORDS)
    level, handlers, propagate = logger.level, logger.handlers, logger.propagate
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.WARNING)
    # What was said once of another model would not be said of this one.
    getattr(getattr(logger, "warning_once", None), "cache_clear", lambda: None)()
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            yield found
    finally:
        logger.handlers, logger.propagate = handlers, propagate
        logger.setLevel(level)
    said = [record.getMessage() for record in handler.buffer if _is_about_a_tokenizer(record.name)]
    said += [str(w.message) for w in caught if w.category is UserWarning and _is_about_a_tokenizer(w.filename)]
    for message in dict.fromkeys(said):
        found.append("transformers warns: " + " ".join(message.replace(str(files.path), files.label).split()))
