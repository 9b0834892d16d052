"""The errors that users see. Each message names the thing, the cause and the way out."""


class TokparityError(Exception):
    """Something could not be checked: usage, bad input or something missing."""


class CancelledError(TokparityError):
    """The user pressed Ctrl-C. What was found until then is still told."""

    def __str__(self) -> str:
        return "it was interrupted, so only a part was checked"


class UnsupportedError(TokparityError):
    """A sound tokenizer or GGUF that uses something tokparity has no model of."""


class UnaskedError(UnsupportedError):
    """A runtime's interface cannot take this input or file, or cannot show its answer."""


class UnavailableError(TokparityError):
    """An implementation that is missing, not built or not answering."""


class UnreachableError(UnavailableError):
    """A download failed for a cause that passes, such as the network or a limit on requests."""


class RefusedError(TokparityError):
    """An implementation looked at a GGUF and would not load it."""


class UnstartedError(TokparityError):
    """A runtime that starts without a chat template does not start with this one."""
