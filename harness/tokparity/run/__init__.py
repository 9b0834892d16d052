"""Turn (model, GGUF, implementation, options) into a `Report`. Every front end comes through here."""

from tokparity.run.last_model import LastModel
from tokparity.run.options import InnerObserver, Observer, Options
from tokparity.run.runner import run

__all__ = ["InnerObserver", "LastModel", "Observer", "Options", "run"]
