"""Turn (model, GGUF, implementation, options) into a `Report`. Every front end comes through here."""

from tokparity.run.options import Observer, Options
from tokparity.run.runner import run
from tokparity.run.subject import Shelf

__all__ = ["Observer", "Options", "Shelf", "run"]
