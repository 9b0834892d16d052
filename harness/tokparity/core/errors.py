"""The errors that users see. Each message names the thing, the cause and the way out."""


class TokparityError(Exception):
    """Something could not be checked: usage, bad input or something missing."""


class CancelledError(TokparityError):
    """The user pressed Ctrl-C. What was found until then is still told."""

    def __str__(self) -> str:
        return "it was interrupted, so only a part was checked"


class DamagedError(TokparityError):
    """A GGUF is cut short, or is no GGUF at all. The message is the `fault`, and then the way out."""

    def __init__(self, fault: str, way_out: str = "") -> None:
        super().__init__(fault, way_out)
        self.fault = fault

    def __str__(self) -> str:
        return ". ".join(filter(None, self.args))


class AbsentError(TokparityError):
    """A server says that it has no such file."""


class NoModelError(TokparityError):
    """What was named is sound, but holds no model's tokenizer."""


class GatedError(TokparityError):
    """The hub serves a model only to those who have accepted its terms."""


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


class RejectedError(RefusedError):
    """A chat template turns a conversation down on purpose."""


def is_a_failure(error: BaseException) -> bool:
    """Tell a library's failure from an interrupt. A Rust panic is no `Exception`, nor can its class be imported."""
    return isinstance(error, Exception) or type(error).__name__ == "PanicException"
