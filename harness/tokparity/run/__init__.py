"""Turn (model, GGUF, implementation, options) into a `Report`. Every front end comes through here."""

from tokparity.run.options import InnerObserver, Observer, Options
from tokparity.run.runner import run
from tokparity.run.subject import Shelf

__all__ = ["InnerObserver", "Observer", "Options", "Shelf", "run"]
