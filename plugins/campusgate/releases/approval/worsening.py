"""Whether what a gate finds now is worse than what the reviewers approved.

The same rules judge a release whose gates run again, and a later edition under a standing approval.
"""

import re
from collections.abc import Iterable

from campusgate.gates.result import GateResult
from campusgate.reports.pages import in_unit, measure_name

MARKED_SHARE = 0.2  # of a figure's scale: a smaller move is never marked
MARKED_AT_LEAST = 0.05  # for a figure with no limit, whose scale may be close to zero
MARKED_POINTS = 10  # for a percentage within a flagged finding

RELEASE_IDS = re.compile(r"[\w-]+-[0-9a-f]{10}\b(?:(?:, | and )[\w-]+-[0-9a-f]{10}\b)*")
NUMBER = re.compile(r"(?<![\w.])\d+(?:[,.]\d+)*")
PERCENTAGE = re.compile(r"(\d+(?:\.\d+)?)%")
SENTENCE_END = re.compile(r"(?<=[.?])\s+")


def what_is_worse(approved: Iterable[GateResult], now: Iterable[GateResult]) -> list[str]:
    """A sentence for each of the results `now` that is worse than that gate's `approved` one. Empty if none is."""
    before = {result.name: result for result in approved}
    return [reason for result in now if (reason := _worsening(before.get(result.name), result))]


def _worsening(before: GateResult | None, now: GateResult) -> str | None:
    if now.blocks:
        return f"The {now.name} gate now blocks it: {now.summary}"
    if now.verdict == "flag" and (new := _new_concerns(before, now)):
        return f"The {now.name} gate flags what the reviewers have not seen: {' '.join(new)}"
    if before is None or before.value is None or now.value is None:
        return None
    if _has_moved_markedly(before, now, before.value, now.value):
        was, has_become = in_unit(before.value, now.name), in_unit(now.value, now.name)
        measure = measure_name(now.measure, now.name)
        measure = measure[:1].lower() + measure[1:]
        return f"The {now.name} gate's figure has moved markedly, from {was} to {has_become} ({measure})."
    return None


def _new_concerns(before: GateResult | None, now: GateResult) -> list[str]:
    """The flagged sentences that the reviewers did not read, with these or with similar figures."""
    seen = SENTENCE_END.split(before.summary) if before and before.verdict == "flag" else []
    concerns = SENTENCE_END.split(" ".join(now.concerns) or now.summary)
    return [sentence for sentence in concerns if not any(_say_the_same(old, sentence) for old in seen)]


def _say_the_same(old: str, new: str) -> bool:
    if _without_figures(old) != _without_figures(new):
        return False
    pairs = zip(PERCENTAGE.findall(old), PERCENTAGE.findall(new), strict=False)
    return all(abs(float(first) - float(second)) <= MARKED_POINTS for first, second in pairs)


def _without_figures(sentence: str) -> str:
    return NUMBER.sub("#", RELEASE_IDS.sub("#", sentence))


def _has_moved_markedly(before: GateResult, now: GateResult, old: float, new: float) -> bool:
    """Whether a gate's figure moved from `old` to `new` by more than chance, and in a way that may be for the worse."""
    within_chance = before.low is not None and before.high is not None and before.low <= new <= before.high
    if within_chance or (before.verdict, now.verdict) == ("flag", "pass"):
        return False
    move = abs(new - old)
    if now.verdict == "pass" and now.limit is not None:
        # Both figures are on the safe side of the limit, so the worse one is the nearer.
        return abs(now.limit - new) < abs(now.limit - old) / 2 and move > MARKED_SHARE * abs(now.limit)
    # Nothing says which way is worse, so a large move in either is for people to judge.
    return move > max(MARKED_SHARE * abs(old), MARKED_AT_LEAST)
