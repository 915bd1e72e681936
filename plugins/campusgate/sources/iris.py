"""What Caliper and xAPI share: people and courses are named by IRIs."""

from campusgate.config import Source
from campusgate.sources.joining.staging import Stage
from campusgate.warehouse import sql
from campusgate.warehouse.schema import UNNAMED

PREFIX = "^.*[/:=|]"


def shorten(stage: Stage, source: Source) -> None:
    """Drop the commonest prefix from people's ids, and one that all courses share. Other ids stay whole and apart."""
    if "activity" not in stage:
        return
    events, unnamed = stage["activity"], sql.text(UNNAMED)
    stage.skip(
        "activity", "outside any course", f"course = {unnamed} AND EXISTS (FROM {events} WHERE course <> {unnamed})"
    )
    people = _split(stage, "student_id")
    stage.add("aliases", f"SELECT old AS student_id, new AS alias FROM {people}")
    commonest = f"SELECT prefix FROM {people} WHERE prefix <> '' GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 1"
    mapped = f"SELECT own FROM {stage.or_empty('id_map', 'own')}"
    stage.rename("student_id", f"FROM {people} WHERE prefix = ({commonest}) AND new <> '' AND old NOT IN ({mapped})")
    courses = _split(stage, "course")
    shared = f"(SELECT count(DISTINCT prefix) = 1 FROM {courses})"
    stage.rename(
        "course", f"FROM {courses} WHERE {shared} AND new <> '' AND {sql.lookup('old', source.courses)} ISNULL"
    )


def _split(stage: Stage, column: str) -> str:
    ids = f"SELECT DISTINCT {column} AS old FROM {stage['activity']}"
    prefixed = f"SELECT old, regexp_extract(old, '{PREFIX}') AS prefix FROM ({ids})"
    stage.put("split", f"SELECT old, prefix, old[length(prefix) + 1:] AS new FROM ({prefixed})")
    return stage["split"]
