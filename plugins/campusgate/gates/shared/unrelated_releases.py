"""Whether an earlier release has so little in common with a new one that it does not matter whose its rows are."""

from functools import cached_property
from itertools import product

from campusgate.anonymity.differencing.released_table import ReleasedTable
from campusgate.config import Spec
from campusgate.config.model import fold
from campusgate.gates.context import ReleaseContext
from campusgate.gates.shared.aggregates import COUNTED
from campusgate.gates.shared.telling_columns import TellingColumns

YES_OR_NO = {"", "0", "1"}  # as labels are compared


class UnrelatedReleases:
    """Tells of two tables that a reader could not lay one over the other, even if they held the same students."""

    def __init__(self, context: ReleaseContext) -> None:
        self._context = context
        self._specs = {prior.id: prior.spec for prior in context.prior_releases}

    def __call__(self, old: ReleasedTable, new: ReleasedTable) -> bool:
        """They come from other exports, tell different results, and sort their students in different ways."""
        then = self._specs[old.id]
        now = self._context.spec
        if not _exports(then).isdisjoint(_exports(now)):
            return False
        before = self._results(old, then)
        after = self._results(new, now)
        # A result that is of no known family may be any other under a new name.
        if any(not one or not other or one & other for one, other in product(before, after)):
            return False
        first, second = ([name for name in table.rows if name != COUNTED] for table in (old, new))
        shared = sum(any(_are_alike(old, name, new, other) for other in second) for name in first)
        # Any two institutions have a column of gender, so it takes two columns, or a table's only one.
        return shared == 0 or (shared == 1 and min(len(first), len(second)) > 1)

    def _results(self, table: ReleasedTable, spec: Spec) -> list[set[str]]:
        """The families of each result that a release tells, in its rows or in its analyses."""
        names = list(table.outcomes)
        for analysis in spec.release.analyses:
            names += [analysis.formula.response.column] if analysis.formula else analysis.measured
        return [self._telling.families(name) for name in names]

    @cached_property
    def _telling(self) -> TellingColumns:
        return TellingColumns(self._context)


def _exports(spec: Spec) -> set[object]:
    return {source.path or (source.connection, source.query) for source in spec.sources} | ({spec.dataset} - {None})


def _are_alike(old: ReleasedTable, name: str, new: ReleasedTable, other: str) -> bool:
    labels = set(old.labels(name)[1])
    return fold(name) == fold(other) or (labels == set(new.labels(other)[1]) and not labels <= YES_OR_NO)
