"""A dump of Moodle's table logstore_standard_log."""

from campusgate.sources.activity_types import activity_type
from campusgate.sources.formats import Format, read_before
from campusgate.sources.loader import Loader
from campusgate.warehouse import sql

MODULE_CONTEXT = 70
OWN_COLUMNS = (
    "id eventname component action target objecttable objectid crud edulevel contextid contextlevel contextinstanceid "
    "userid courseid relateduserid anonymous other timecreated origin ip realuserid"
)
# What only a teacher or an administrator can do. `edulevel` will not serve: grading a quiz is logged as the student's.
TEACHING = [
    *(f"course_{what}_{how}" for what in ("module", "section") for how in ("created", "updated", "deleted")),
    *("course_created", "course_updated", "course_backup_created", "grade_item_created", "grade_item_deleted"),
    *("submission_graded", "grading_table_viewed", "grading_form_viewed", "all_submissions_downloaded"),
]
# Students who enrol themselves do these too, but never to somebody else.
ADMINISTERING = "(user_enrolment_(created|updated|deleted)|role_(un)?assigned)$"


def read(loader: Loader) -> None:
    """Load rows of Moodle's log table as activity."""
    export = loader.open(decimal="none", missing=("NULL", "\\N"))
    user, course, real = export.column("userid"), export.column("courseid"), export.optional("realuserid")
    event = export.column("eventname")  # as in \mod_quiz\event\attempt_viewed
    plugin = f"regexp_extract({event}, '^\\\\*(?:mod_)?([a-z0-9]+)', 1)"
    teaching = f"\\\\(report_log\\\\|event\\\\+({'|'.join(TEACHING)})$)"
    administering = f"regexp_matches({event}, '{ADMINISTERING}') AND {export.optional('relateduserid')} <> {user}"
    in_module = f"try_cast({export.optional('contextlevel')} AS INTEGER) = {MODULE_CONTEXT}"
    loader.load(
        export.deriving(_word=loader.remembered(export, event, plugin)),
        "activity",
        {
            "student_id": user,
            "course": course,
            "time": export.column("timecreated"),
            "item": f"CASE WHEN {in_module} THEN {export.optional('contextinstanceid')} ELSE 'course' END",
            **activity_type("_word"),
            "_event": export.optional("id"),
            "_staff": f"regexp_matches({event}, {sql.text(teaching)}) OR ({administering}) IS TRUE",
        },
        skip={
            "done by a scheduled task or a restore": f"{export.optional('origin')} IN ('cli', 'restore')",
            "done by no user": f"{user} IN ('0', '-1')",
            "done by staff logged in as the student": f"{real} NOT IN ('0', {user})",
            "an anonymous event": f"{export.optional('anonymous')} IN ('1', '1.0', 'true', 'True', 't')",
            "outside any course": f"coalesce({course}, '0') IN ('0', '1')",
        },
        clock="unix",
    )
    # A dump may have been joined to the table of users.
    own = set(map(export.find, OWN_COLUMNS.split()))
    loader.keep_ids(export, user, [header for header in export.columns if header not in own])


FORMAT = Format(
    "Moodle's log table",
    read,
    signs=(("eventname", "userid", "timecreated"),),
    accumulates=True,
    revision=3,
    is_outdated=read_before(3),
)
