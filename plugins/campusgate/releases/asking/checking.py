"""Takes a release that Airflow runs as far as the reviewers, without showing whether anyone meets its conditions.

A build and its gates stop no students and one student in different ways. Someone who knows a student's age and
programme could then add `graduated: 0`, and read the answer from the page or from which task failed. So both end
here, alike. The commands do not come this way, since whoever runs them is trusted.
"""

from collections.abc import Mapping

from campusgate.config.release import Condition
from campusgate.errors import BadInput, withholding_values
from campusgate.gates.context import ReleaseContext
from campusgate.ledger.events import Blocked
from campusgate.releases import stages
from campusgate.releases.asking.progress import WITHHELD
from campusgate.releases.release import Release
from campusgate.releases.upkeep.inclusion import count_students
from campusgate.warehouse import selection, sql
from campusgate.warehouse.schema import STUDENT_TABLES, TABLES


def check_request(release: Release) -> None:
    """Run the remaining stages of a release whose exports are ingested."""
    quality = stages.check(release, "quality")
    if quality and not quality.blocks:
        build_unless_too_few(release)
    if not release.record.error:
        stages.run_stages(release)


def build_unless_too_few(release: Release) -> None:
    """Build the candidate, or block the release because its `where` chooses fewer than k students."""
    options = release.spec.release
    if not options.where or release.state != "checking":
        stages.build(release)
        return
    context = release.context()
    with withholding_values():
        with context.connect() as connection:
            problem = _too_few_chosen(connection, context) or _rare_value(connection, context)
        if not problem:
            stages.build(release)
            # The agreement's own conditions and consents narrow the choice further.
            if options.agreement_name and release.state == "checking":
                problem = _too_few(count_students(release), context)
    if problem:
        release.record_event(Blocked(error=problem))


def _too_few_chosen(connection: sql.Connection, context: ReleaseContext) -> str | None:
    options = context.spec.release
    has_one_table = not options.agreement_name and _count(connection, context, options.row_table, {})
    counts = []
    for table in [options.row_table] if has_one_table else STUDENT_TABLES:
        try:
            counts.append(_count(connection, context, table, options.where))
        except BadInput:  # This table lacks a column. If all do, the build says which.
            continue
    return _too_few(max(counts), context) if counts else None


def _too_few(students: int, context: ReleaseContext) -> str | None:
    k = context.smallest_group
    if students >= k:
        return None
    remedy = "Widen or remove a condition under `where`, and check that its values are spelled as in the data."
    if context.spec.release.agreement_name:
        remedy += " To send so few, have the policy put the conditions in the agreement itself."
    return f"Fewer than {k} students meet the conditions. {remedy} {WITHHELD} {_how_many(students)}"


def _rare_value(connection: sql.Connection, context: ReleaseContext) -> str | None:
    """A build refuses a listed value that nobody has. Of an address or a birthday, that tells who is a student."""
    options = context.spec.release
    k = context.smallest_group
    for column, values in options.where.items():
        place = selection.locate(connection, column, [options.row_table, *selection.ATTRIBUTE_TABLES])
        if not (place and isinstance(values, list) and _is_personal(connection, *place, k)):
            continue
        for number, value in enumerate(values, start=1):
            if (students := _count(connection, context, place[0], {column: [value]})) < k:
                return (
                    f"Fewer than {k} students have value {number} of those listed for `{column}`. Check its spelling, "
                    f"remove it, or give a range. {WITHHELD} {_how_many(students)}"
                )
    return None


def _is_personal(connection: sql.Connection, table: str, column: str, k: int) -> bool:
    """Whether its values have fewer than k students each, on average. A listed id need not occur, so tells nothing."""
    query = f"SELECT count(DISTINCT {sql.name(column)}) * {k} > count(DISTINCT student_id) FROM {table}"
    return column not in TABLES[table].key and bool(sql.scalar(connection, query))


def _count(connection: sql.Connection, context: ReleaseContext, table: str, where: Mapping[str, Condition]) -> int:
    chosen = selection.where_clause(connection, table, where, context.spec.term_order, every_value_occurs=False)
    return int(sql.scalar(connection, f"SELECT count(DISTINCT student_id) FROM {table} WHERE {chosen}"))


def _how_many(students: int) -> str:
    return "at least one student does." if students else "no student does."
