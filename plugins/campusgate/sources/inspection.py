"""What an export appears to be, and a spec to start from. Only headers and counts are shown."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from campusgate.errors import BadInput
from campusgate.sources import formats
from campusgate.sources.files.archives import members
from campusgate.sources.finding import paths_of
from campusgate.sources.reader import Export, File, Reading, open_export, open_text, readable
from campusgate.warehouse import sql
from campusgate.warehouse.schema import TABLES

FILES_SEEN = 30
ROWS_SEEN = 100_000
# canonical column: headers that usually mean it, without their punctuation
LIKELY = {
    "student_id": r"(student|user|learner|person|banner|sisuser)(id|number|no|guid)?|id(student)?|emplid|pidm|mcid",
    "term": r"term(code|id|course)?|semester|strm",
    "course": r"course(code|id)?|module",
    "grade": r"(final|letter)?grade",
    "credits": r"credits?|credithours|hourscourse",
    "time": r"time(stamp|created)?|datetime|eventtime",
    "item": r"item|eventcontext|resource",
    "activity_type": r"activitytype|component",
}
NAMES_A_PERSON = r"(first|last|middle|full|sur|given|family)?name|e?mail(address)?|ssn|phone|address|ipaddress"
KINDS = {"whole numbers": r"-?\d+", "numbers": r"-?[\d.]+", "dates": r"\d+[-/.]\d+[-/.]\d+.*"}


@dataclass(frozen=True)
class Column:
    name: str
    holds: str
    filled: int
    distinct: int


@dataclass
class Sighting:
    file: File
    format: str = "table"
    rows: int | None = None  # of those seen
    columns: list[Column] = field(default_factory=list)
    problem: str | None = None


def inspect(path: Path) -> list[Sighting]:
    with readable(path):
        files = [file for found in paths_of(path) for file in members(found)]
    if not files:
        raise BadInput(f"{path}: no such file, or no exports in that folder.")
    sightings = [_look_at(file) for file in files[:FILES_SEEN]]
    if all(sighting.problem for sighting in sightings):
        raise BadInput(str(sightings[0].problem))
    return sightings


def starter_spec(path: Path, sightings: list[Sighting]) -> str:
    seen = [sighting for sighting in sightings if not sighting.problem]
    known = list(dict.fromkeys(sighting.format for sighting in seen if sighting.format != "table"))
    if len(known) == 1:
        sources: list[dict[str, Any]] = [{"format": known[0], "path": str(path)}]
    else:
        sources = [_source(sighting) for sighting in seen]
    spec = {
        "name": re.sub(r"[^A-Za-z0-9]+", "_", path.name.split(".")[0]).strip("_")[:64] or "release",
        "purpose": "Say why the data is wanted",
        "recipient": "lab",
        "sources": sources,
        "release": _release(sources, seen),
    }
    advice = "# A starting point: the columns were matched by their names alone. Check them, and what should leave.\n"
    return advice + yaml.safe_dump(spec, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)


def _look_at(file: File) -> Sighting:
    try:
        with sql.connect() as connection, readable(file):
            if file.suffix in {".txt", ".dat", ""} and open_text(connection, file, Reading()).head.startswith("HY2K"):
                return Sighting(file, "cbm")
            export = open_export(connection, file, Reading(decimal="none", repeated_names=True))
            if _format(export) == "table":
                export.require_header(connection)
            connection.execute(
                f"CREATE TABLE seen AS SELECT {sql.names(export.columns)} FROM {export.relation} LIMIT {ROWS_SEEN}"
            )
            rows = sql.scalar(connection, "SELECT count(*) FROM seen")
            return Sighting(file, _format(export), rows, [_column(connection, name) for name in export.columns])
    except BadInput as error:
        return Sighting(file, problem=str(error))


def _format(export: Export) -> str:
    fitting = (name for name in formats.formats() for sign in formats.named(name).signs if all(map(export.find, sign)))
    return next(fitting, "table")


def _column(connection: sql.Connection, name: str) -> Column:
    cell = sql.name(name)
    tests = ", ".join(f"bool_and(regexp_full_match({cell}, '{pattern}'))" for pattern in KINDS.values())
    filled, distinct, *fits = sql.row(connection, f"SELECT count({cell}), count(DISTINCT {cell}), {tests} FROM seen")
    holds = next((kind for kind, fit in zip(KINDS, fits, strict=True) if fit), "text" if filled else "nothing")
    return Column(name, holds, filled, distinct)


def _matching(sighting: Sighting, pattern: str) -> list[str]:
    return [c.name for c in sighting.columns if re.fullmatch(pattern, re.sub(r"[\W_]", "", c.name.casefold()))]


def _source(sighting: Sighting) -> dict[str, Any]:
    source: dict[str, Any] = {"format": sighting.format, "path": str(sighting.file.path)}
    if sighting.format != "table":
        return source
    found = {name: headers[0] for name, pattern in LIKELY.items() if (headers := _matching(sighting, pattern))}
    if "student_id" not in found:
        table = "courses" if "course" in found else "students"
    elif "time" in found or _matching(sighting, "day"):
        table = "activity"
    else:
        table = "enrollments" if "course" in found else "student_terms" if "term" in found else "students"
    columns = {name: header for name, header in found.items() if name in TABLES[table].types and name != header}
    further = {"columns": columns, "ignore": _matching(sighting, NAMES_A_PERSON)}
    return source | {"table": table} | {key: value for key, value in further.items() if value}


def _release(sources: list[dict[str, Any]], sightings: list[Sighting]) -> dict[str, Any]:
    has_activity = any(
        source.get("table") == "activity" or source["format"] == "oulad" or formats.named(source["format"]).accumulates
        for source in sources
    )
    if has_activity:
        return {"kind": "features", "target": "passed"}
    traits = r"sex|gender|race|ethnicity|(student)?age(band|group)?|region|(home)?zip|disability"
    found = dict.fromkeys(name for sighting in sightings for name in _matching(sighting, traits))
    table = min((source.get("table", "students") for source in sources), key=list(TABLES).index)
    return {"kind": "records", "table": table, "quasi_identifiers": list(found) or ["gender"]}
