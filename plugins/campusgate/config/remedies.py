"""Wording that the remedies of several kinds share, and how the request form reads its edits from that wording."""

import re
from collections.abc import Iterable, Mapping

KINDS_FOR_FEW_STUDENTS = (
    "`kind: statistics` gives their counts, rates and models, and `kind: extract` their exact rows under an agreement."
)
IF_NO_MORE_STUDENTS = f"If there are no more students, ask for another kind of release: {KINDS_FOR_FEW_STUDENTS}"


def one_of(changes: Mapping[str, object]) -> str:
    """A sentence that offers each change whose value is true, so that nobody is told to do what they cannot."""
    *others, last = (change for change, applies in changes.items() if applies)
    sentence = f"{', '.join(others)}, or {last}." if others else f"{last}."
    return sentence[0].upper() + sentence[1:]


def leave_out(columns: Iterable[str]) -> str:
    """The words that ask for these columns not to be sent."""
    return "Leave out " + " and ".join(f"`{column}`" for column in dict.fromkeys(columns))


def left_out_in(remedy: str) -> list[str]:
    """The columns in "leave out `a` and `b`". Of "`a` or `b`", the first."""
    lists = re.findall(r"[Ll]eave out (`[^`]+`(?:(?:, `[^`]+`)* and `[^`]+`)*)", remedy)
    return [column for names in lists for column in re.findall(r"`([^`]+)`", names)]


def conditions_removed_in(remedy: str) -> list[str]:
    """The column in each "Take `a` out of `where`"."""
    return re.findall(r"Take `([^`]+)` out of `where`", remedy)


def settings_in(remedy: str) -> list[tuple[str, str]]:
    """Each "`key: value`", in order."""
    return re.findall(r"`(\w+): (\w+)`", remedy)
