"""Caliper Analytics 1.1 and 1.2: events, alone or in envelopes."""

from campusgate.sources import iris
from campusgate.sources.activity_types import activity_type
from campusgate.sources.files import documents
from campusgate.sources.formats import Format
from campusgate.sources.intake import Intake
from campusgate.sources.joining.staging import Stage
from campusgate.sources.loading import Loaded
from campusgate.sources.reader import open_text
from campusgate.warehouse import sql
from campusgate.warehouse.schema import UNNAMED

CANVAS = 'extensions."com.instructure.canvas"'
PATHS = {
    **{name: f"$.{name}" for name in ("id", "type", "action", "eventTime", "actor", "object")},
    **{name.replace(".", "_"): f"$.{name}" for name in ("actor.id", "actor.type", "object.id", "object.type")},
    "course": "$.group",
    "course_id": "$.group.id",
    "application": "$.edApp",
    "roles": "$.membership.roles",
    "sis_id": f"$.actor.{CANVAS}.user_sis_id",
    "real_user": f"$.actor.{CANVAS}.real_user_id",
    "entity_type": f"$.object.{CANVAS}.asset_type",
}
ANONYMOUS = "http://purl.imsglobal.org/caliper/Person"
# For an object given by its IRI alone.
BY_EVENT = {"AssessmentEvent": "quiz", "AssessmentItemEvent": "quiz", "AssignableEvent": "assignment"}
BY_EVENT |= {"ForumEvent": "forum", "ThreadEvent": "forum", "MessageEvent": "forum", "MediaEvent": "video"}
BY_EVENT |= {"ToolUseEvent": "tool", "ToolLaunchEvent": "tool", "NavigationEvent": "page", "ViewEvent": "page"}
SHARD = 10**13  # Canvas's global id is its shard times this, plus the local id


def read(intake: Intake) -> None:
    text = open_text(intake.connection, intake.file, intake.reading)
    records = documents.records(intake.file, text)
    if '"sensor"' in text.head + text.tail:
        records = documents.unwrapped(records, "data", only_with="sensor")
    export = documents.picked(intake.file, records, PATHS).deriving(
        _actor=_entity("actor"),
        _word=f"coalesce(lower(coalesce(entity_type, object_type)), {sql.lookup('type', BY_EVENT)})",
    )
    intake.load(
        export,
        "activity",
        {
            "student_id": "_actor",
            "course": f"coalesce({_entity('course')}, {sql.text(UNNAMED)})",
            "time": "eventTime",
            "item": _entity("object"),
            **activity_type("_word"),
            "_event": "lower(id)",
            "_staff": "roles <> '[]' AND NOT contains(roles, 'Learner')",
            "_aliases": "sis_id",
        },
        skip={
            "a description of an entity": "action IS NULL AND eventTime IS NULL AND type NOT LIKE '%Event'",
            "grading, which is not the student's act": "type = 'GradeEvent'",
            "not done by a person": "actor_type <> 'Person' OR _actor = application",
            "an anonymous event": f"_actor = {sql.text(ANONYMOUS)}",
            "done by staff acting as the student": "real_user IS NOT NULL",
        },
        clock="iso",
    )


def combine(stage: Stage, loaded: Loaded) -> None:
    """Canvas's people go by their SIS ids where it gives them, and its other ids are made local, as in its exports."""
    if not loaded.source.ids:
        sis = f"SELECT student_id AS old, max(_aliases) AS new FROM {stage['activity']} GROUP BY 1"
        stage.rename("student_id", sis)
    for column, kind in {"student_id": "user", "course": "course"}.items():
        prefix = f"urn:instructure:canvas:{kind}:"
        local = f"'{prefix}' || try_cast({column}[{len(prefix) + 1}:] AS BIGINT) % {SHARD}"
        ids = f"SELECT {column} AS old, {local} AS new FROM {stage.values(column)} WHERE {column} LIKE '{prefix}%'"
        stage.rename(column, f"{ids} QUALIFY count(*) OVER (PARTITION BY new) = 1")
    iris.shorten(stage, loaded.source)


def _entity(name: str) -> str:
    """An entity is an object with an id, or that id alone."""
    return f"coalesce({name}_id, CASE WHEN NOT starts_with({name}, '{{') THEN {name} END)"


FORMAT = Format(
    "Caliper events", read, combine, signs=(("sensor", "data"), ("actor", "action", "eventTime")), accumulates=True
)
