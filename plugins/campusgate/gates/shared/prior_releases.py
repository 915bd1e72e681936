"""Reads a candidate, or a release that the recipient holds, for differencing."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate
from weakref import WeakKeyDictionary

import pandas as pd

from campusgate.anonymity.differencing.matching import PriorTables, find_strangers
from campusgate.anonymity.differencing.released_table import Covers, ReleasedTable
from campusgate.config.model import fold
from campusgate.disclosure import DisclosedTable, Disclosure, Form
from campusgate.errors import Refused
from campusgate.gates.candidate import CODE, Candidate
from campusgate.gates.context import PriorRelease, ReleaseContext
from campusgate.gates.evidence import RealRowsEvidence
from campusgate.gates.shared.aggregates import AggregatesEvidence, bounded_tables, shown_tables
from campusgate.gates.shared.exported_ids import ExportedIds
from campusgate.gates.shared.named_groups import read_labels
from campusgate.gates.shared.replaced_ids import successors_of
from campusgate.gates.shared.unrelated_releases import UnrelatedReleases
from campusgate.storage import read_stored
from campusgate.warehouse import sql
from campusgate.warehouse.student_ids import comparable_ids

GENERALISATIONS_FORMAT = 1
# What has been read of each prior release. Every release has its own list of those, which its build and gates share.
_TABLES: WeakKeyDictionary[PriorRelease, list[ReleasedTable]] = WeakKeyDictionary()


class Incomparable(Refused):
    """The candidate cannot be compared with an earlier release."""

    def __init__(self, summary: str, remedy: str) -> None:
        super().__init__(summary)
        self.remedy = remedy


def released_table(id: str, candidate: Candidate, disclosure: Disclosure) -> ReleasedTable:
    """The one table of a release of real rows, read from the bytes that leave, with the students behind its rows."""
    table = _read_rows(id, candidate, disclosure)
    return replace(table, students=comparable_ids(table.students))


def for_differencing(context: ReleaseContext) -> list[PriorRelease]:
    """The recipient's earlier releases that show something of real students, oldest first.

    Identified rows are not among them, since they hide nothing. `identified_rows` judges a release beside those.
    """
    return [prior for prior in context.prior_releases if prior.disclosure.rows_are_kept]


def held_tables(context: ReleaseContext, releases: Sequence[PriorRelease] | None = None) -> PriorTables:
    """The tables of `releases`, or of all that are `for_differencing`, ready to be compared.

    Each is under its release's id: one for real rows, and any number for aggregates. Raises `Incomparable` if a release
    is gone, or is of a form that is not known here.
    """
    releases = for_differencing(context) if releases is None else releases
    if not releases:
        return PriorTables([])
    exports = ExportedIds(context)
    unread = [prior for prior in releases if prior not in _TABLES]
    tables = _traced(context, exports, [table for prior in unread for table in _tables_of(prior)])
    _TABLES.update({prior: [table for table in tables if table.id == prior.id] for prior in unread})
    return _beside_exports(context, exports, [table for prior in releases for table in _TABLES[prior]])


def new_table(context: ReleaseContext, table: ReleasedTable) -> ReleasedTable:
    """The candidate's `table` ready to be compared. Unless it has readings, the snapshot says what its labels mean."""
    table = _with_every_outcome(context, table)
    if table.readings or not table.outcomes:
        return table
    return replace(table, readings=read_labels(context, replace(table, rows=table.rows[list(table.outcomes)])))


def prior_tables(context: ReleaseContext, tables: Sequence[ReleasedTable]) -> PriorTables:
    """`tables` ready to be compared, with each student under the id by which today's exports know them."""
    exports = ExportedIds(context)
    return _beside_exports(context, exports, _traced(context, exports, tables))


def released_tables(releases: list[PriorRelease]) -> list[ReleasedTable]:
    """The tables of `releases`, with their students under the ids that they had then. See `held_tables`."""
    tables = [table for prior in releases for table in _tables_of(prior) if not table.is_bounded]
    return [replace(table, students=comparable_ids(table.students)) for table in tables]


def _tables_of(prior: PriorRelease) -> list[ReleasedTable]:
    if prior.disclosure.form not in {Form.REAL_ROWS, Form.AGGREGATES}:
        raise Incomparable(
            f"The recipient holds {prior.id}, of the form “{prior.disclosure.form}”, and this release cannot be "
            "compared with that.",
            "Ask for synthetic rows, which add nothing to it.",
        )
    try:
        if prior.disclosure.form == Form.AGGREGATES:
            evidence = AggregatesEvidence.of(prior.candidate)
            return [*shown_tables(prior.id, evidence), *bounded_tables(prior.id, evidence)]
        return [_read_rows(prior.id, prior.candidate, prior.disclosure)]
    except FileNotFoundError:
        raise Incomparable(
            f"The files of {prior.id}, which the recipient holds, are gone from the workspace.",
            "Restore that release's folder from a backup.",
        ) from None


def _read_rows(id: str, candidate: Candidate, disclosure: Disclosure) -> ReleasedTable:
    """Its students' ids are as they were exported, so that those of many tables can be made comparable at once."""
    (disclosed,) = disclosure.shows
    rows, keys = candidate.read_beside(disclosed.name, RealRowsEvidence.of(candidate).keys)
    codes = rows.pop(CODE)
    known = [*disclosed.quasi_identifiers, *(disclosed.outcomes if disclosed.classes_are_known else [])]
    return ReleasedTable(
        id=id,
        rows=rows,
        keys=keys,
        students=keys["student_id"],
        codes=codes,
        outcomes=_named(rows, disclosed.outcomes),
        quasi_identifiers=_named(rows, known),
        classes_are_known=disclosed.classes_are_known,
        covers=_covers(candidate, disclosed),
    )


def _traced(context: ReleaseContext, exports: ExportedIds, tables: Sequence[ReleasedTable]) -> list[ReleasedTable]:
    """`tables` with all their outcomes, and with each student under today's id."""
    if not tables:
        return []
    students = exports.current(pd.concat([table.students for table in tables])).array
    ends = accumulate(len(table.rows) for table in tables)
    own = (pd.Series(students[end - len(table.rows) : end]) for table, end in zip(tables, ends, strict=True))
    return [_with_every_outcome(context, replace(table, students=ids)) for table, ids in zip(tables, own, strict=True)]


def _beside_exports(context: ReleaseContext, exports: ExportedIds, tables: list[ReleasedTable]) -> PriorTables:
    numbered = _ids_are_row_numbers(context)
    return PriorTables(
        tables,
        exports.students,
        strangers=find_strangers(tables, exports.students),
        numbered=numbered,
        successors={} if numbered else successors_of(context, exports, tables),
        is_unrelated=UnrelatedReleases(context),
    )


def _with_every_outcome(context: ReleaseContext, table: ReleasedTable) -> ReleasedTable:
    """`table`, with an outcome counted as one even if its spec listed it among the quasi-identifiers."""
    declared = _named(table.rows, context.policy.outcomes)
    others = [name for name in table.quasi_identifiers if name not in table.outcomes]
    further = [name for name in others if name in declared or table.column(name).usual_reading.is_outcome]
    return replace(table, outcomes=[*table.outcomes, *further]) if further else table


def _covers(candidate: Candidate, disclosed: DisclosedTable) -> Covers:
    if disclosed.generalisations is None:
        return {}
    stored = read_stored(candidate.folder / disclosed.generalisations, GENERALISATIONS_FORMAT)
    return {name: [(label, value) for label, value in pairs] for name, pairs in stored["covers"].items()}


def _named(rows: pd.DataFrame, names: Iterable[str]) -> list[str]:
    folded = {fold(name) for name in names}
    return [name for name in rows if fold(name) in folded]


def _ids_are_row_numbers(context: ReleaseContext) -> bool:
    """As when an export has no ids of its own."""
    with context.snapshot.connect() as connection:
        number = "try_cast(student_id AS BIGINT)"
        test = f"bool_and({number}::VARCHAR IS NOT DISTINCT FROM student_id) AND min({number}) = 1"
        counted = sql.scalar(connection, f"SELECT {test} AND max({number}) = count(*) FROM students")
    return bool(counted) or context.snapshot.manifest.numbered
