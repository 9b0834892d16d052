"""The command line. With the pytest plugin, it is the only code that prints or exits."""

import importlib
import io
import os
import signal
import sys
import traceback
from collections.abc import Sequence

from tokparity.cli.parser import build_parser
from tokparity.core.errors import TokparityError, UnavailableError, is_a_failure
from tokparity.core.notation import printable
from tokparity.decide.exit import exit_code
from tokparity.runtimes.interface import collect_garbage_rarely


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace", line_buffering=True)
    cannot = exit_code([], "--git-bisect" in arguments)
    # These end a run as Ctrl-C does, so that its workers and folders go too. `nohup` still has its way.
    endings = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGQUIT") if hasattr(signal, name)]
    previous = {number: signal.getsignal(number) for number in endings if signal.getsignal(number) != signal.SIG_IGN}

    def leave(number: int, _: object) -> None:
        for other in previous:  # A closed terminal sends SIGHUP twice, and the second must not stop the clean-up.
            signal.signal(other, lambda *_: None)
        sys.exit(128 + number)

    for number in previous:
        signal.signal(number, leave)
    try:
        args = build_parser().parse_args(arguments)
        args.arguments = arguments
        collect_garbage_rarely()
        # A command's module, and the heavy libraries behind it, are imported only when it runs.
        module, _, function = args.handler.partition(":")
        return int(getattr(importlib.import_module(f"tokparity.cli.{module}"), function)(args))
    except SystemExit as stop:
        return cannot if stop.code == 2 else int(stop.code or 0)
    except TokparityError as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        return exit_code([], "--git-bisect" in arguments, isinstance(error, UnavailableError))
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        print(f"error: {printable(str(error))}. Check the path and its permissions.", file=sys.stderr)
        return cannot
    except BaseException as error:
        if not is_a_failure(error):
            raise
        # Python's own exit code would be 1, which means that differences were found.
        traceback.print_exc()
        print("error: this is a bug in tokparity, and nothing was proved. Please report it.", file=sys.stderr)
        return cannot
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
