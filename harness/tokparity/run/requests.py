"""Say how many requests a run will send to a server that may charge for them, and refuse too many."""

from tokparity.core.errors import TokparityError
from tokparity.core.notation import counted
from tokparity.run.context import Context
from tokparity.runtimes.openai_api import request_limit
from tokparity.runtimes.spec import parse_spec


def is_metered(spec: str) -> bool:
    """Tell whether the runtime is an OpenAI-compatible server, which may charge for requests."""
    return parse_spec(spec)[0].kind == "openai"


def announce(context: Context, planned: int, for_causes: int | None = None) -> None:
    """Tell the user how many requests will be sent, or raise if that is over the limit. `for_causes` bounds the further
    requests that go into finding causes.
    """
    address = parse_spec(context.runtimes.spec)[1]
    limit = request_limit(address, context.options.limits.requests)
    most = planned + (for_causes or 0)
    if limit and most > limit:
        raise TokparityError(
            f"this would send up to {most:,} requests, and the limit is {limit:,}. "
            "Raise --max-requests, or ask less, as with --checks chat or a smaller --corpus."
        )
    if for_causes:
        bound = f"up to {for_causes:,} more"
    elif limit:
        bound = f"more, up to {limit:,} in all,"
    else:
        bound = "more"
    context.observer.say(
        f"sending up to {counted(planned, 'request')}, and {bound} to find the causes of any difference"
    )
