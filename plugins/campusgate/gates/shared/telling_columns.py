"""Which columns of an extract tell a recipient another column's value, though their names differ."""

import re
from collections.abc import Mapping

from campusgate.config.measure import Measure, by_column
from campusgate.config.model import fold
from campusgate.gates.context import ReleaseContext

# The columns whose names match one pattern say much about each other.
FAMILIES = {
    "a course's result": re.compile(
        r"(?<![a-z])(grades?(?![ _]?level)|scores?|marks?|results?|pass(ed)?|fail(ed)?|withdr[a-z]+)(?![a-z])"
    ),
    "a grade point average": re.compile(r"gpa|grade[ _]?points?|standing|probation"),
    "a degree": re.compile(r"(?<![a-z])(graduat(ed|ion)|degrees?)(?![a-z])"),
    "staying on": re.compile(r"retained|retention|persist"),
}
# What a table tells by which rows it has, whatever its columns.
TOLD_BY_ROWS = {"degrees": "a degree", "student_terms": "staying on", "activity": "activity"}


class TellingColumns:
    """Traces columns back through the measures that a release and the earlier ones to its recipient may use."""

    def __init__(self, context: ReleaseContext) -> None:
        specs = [*(prior.spec for prior in context.prior_releases), context.spec]
        self._measures: dict[str, list[Measure]] = {}
        for measures in [*(one.measures for one in context.policy.datasets.values()), *(one.measures for one in specs)]:
            self._learn(by_column(measures))

    def tells(self, table: str, held: frozenset[str], column: str) -> bool:
        """Whether the `held` columns of a canonical `table`, by their folded names, say much about `column`."""
        families = {subject for name in held for subject in self._subjects(name)} & FAMILIES.keys()
        return bool(self._subjects(column) & {*held, *families, TOLD_BY_ROWS.get(table)})

    def families(self, column: str) -> set[str]:
        """The kinds of result that a column tells of, such as a degree or activity."""
        return self._subjects(column) & {*FAMILIES, *TOLD_BY_ROWS.values()}

    def _learn(self, measures: Mapping[str, Measure]) -> None:
        for name, measure in measures.items():
            known = self._measures.setdefault(fold(name), [])
            if measure not in known:
                known.append(measure)

    def _subjects(self, column: str) -> set[str]:
        """The column, those that it is made from, and the families of them all."""
        found: set[str] = set()
        names = [fold(column)]
        while names:
            name = names.pop()
            if name in found:
                continue
            found |= {name, *(family for family, pattern in FAMILIES.items() if pattern.search(name))}
            for measure in self._measures.get(name, []):
                names += map(fold, _inputs(measure))
        return found


def _inputs(measure: Measure) -> list[str]:
    if measure.credits:
        return ["credits", "passed"] if measure.credits == "earned" else ["credits"]
    if measure.activity:
        return ["activity"]
    return [measure.result_header] if measure.result_header else measure.inputs
