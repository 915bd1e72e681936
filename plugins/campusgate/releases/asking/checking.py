"""Takes a request from the form as far as the reviewers."""

from campusgate.errors import BadInput, withholding_values
from campusgate.ledger.events import Blocked
from campusgate.releases.release import Release
from campusgate.releases.stages import run_stages
from campusgate.warehouse import sql
from campusgate.warehouse.selection import where_clause


def check_request(release: Release) -> None:
    """Run the stages of a release whose exports are ingested, unless its conditions choose too few students."""
    if release.state == "checking" and (problem := _problem_with_conditions(release)):
        release.record_event(Blocked(error=problem))
    if not release.record.error:
        run_stages(release)


def _problem_with_conditions(release: Release) -> str | None:
    """The gates block no students and one student in different words, and so would tell which it was.

    Someone who knows a student's age and programme could then add `graduated: 0`, and read the answer from the page.
    An agreement may cover a single student, so its releases are not held to k.
    """
    options = release.spec.release
    if not options.where or options.agreement_name:
        return None
    context = release.context()
    table = options.row_table
    try:
        with withholding_values(), context.connect() as connection:
            chosen = where_clause(connection, table, options.where, release.spec.term_order, every_value_occurs=False)
            students = sql.scalar(connection, f"SELECT count(DISTINCT student_id) FROM {table} WHERE {chosen}")
    except BadInput as error:
        return str(error)
    if students >= context.limits.k:
        return None
    return (
        f"Fewer than {context.limits.k} students meet the conditions, and nothing about so few may leave. "
        "Widen or remove a condition under `where`, and check that its values are spelled as in the data."
    )
