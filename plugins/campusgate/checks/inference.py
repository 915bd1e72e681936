"""The inference gate on any file, with no spec or policy."""

import logging
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from campusgate.config import Limits
from campusgate.errors import BadInput
from campusgate.gates.inference import judge
from campusgate.gates.result import GateResult
from campusgate.sources.reader import read_whole
from campusgate.warehouse import sql

log = logging.getLogger(__name__)


def infer_from_file(
    path: Path,
    protect: Sequence[str],
    *,
    person: str | None = None,
    outcomes: Sequence[str] = (),
    ignore: Sequence[str] = (),
    limits: Limits | None = None,
) -> GateResult:
    """Attack the `protect` columns from all the others but `person` and `ignore`."""
    with sql.connect() as connection:
        export = read_whole(connection, path, "given")
        rows = connection.execute(f"FROM {export.relation}").df()

    def columns(names: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(map(export.header, names)))

    protected, linking = columns(protect), columns([person] if person else [])
    students = rows[linking[0]] if linking else pd.Series(range(len(rows)))
    if students.isna().any():
        raise BadInput(
            f"{path}: {linking[0]} is empty in {students.isna().sum():,} rows, so their person is not known."
        )
    log.info("Attacking %s in %s rows", " and ".join(protected), f"{len(rows):,}")
    return judge(
        rows.drop(columns=[*protected, *linking, *columns(ignore)]),
        {name: rows[name].groupby(students).transform("first") for name in protected},
        students,
        codes=students,
        outcomes=columns(outcomes),
        limits=limits or Limits(),
    )
