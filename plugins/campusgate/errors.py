"""The failures that users see. No message may hold a student's value."""

import difflib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class CampusgateError(Exception):
    """A failure with a message written for the user, and the command's exit code."""

    exit_code = 1


class BadInput(CampusgateError):
    """A spec, policy, export or argument is wrong."""

    exit_code = 2


class Refused(CampusgateError):
    """A gate or a rule said no."""


class Unavailable(CampusgateError):
    """A disk, database or destination failed. The same step may work when run again."""


class Fault(Exception):
    """A bug, with its place in the code and without its message."""


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """The second half of an error about an unknown name."""
    by_folded = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(wrong.casefold(), by_folded, n=1)
    if nearest:
        return f"did you mean {by_folded[nearest[0]]!r}?"
    return f"choose from {', '.join(by_folded.values())}" if by_folded else "there are none to choose from"


@contextmanager
def withholding_values() -> Iterator[None]:
    """Keep libraries' messages out of logs: DuckDB and pandas quote the rows that they trip on."""
    try:
        yield
    except (CampusgateError, Fault):
        raise
    except OSError as error:
        raise Unavailable(f"{error}. Nothing was lost: mend that and run the step again.") from None
    except Exception as error:
        if os.environ.get("CAMPUSGATE_DEBUG"):
            raise
        fault = Fault(
            f"{type(error).__name__}. Its message may quote a student's data; set CAMPUSGATE_DEBUG=1 to see it."
        )
        raise fault.with_traceback(error.__traceback__) from None
