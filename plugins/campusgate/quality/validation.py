"""Checks a snapshot once, and keeps counts alone."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import TypeAdapter

from campusgate.quality.result import ExpectationResult
from campusgate.quality.suites import suite_for
from campusgate.storage import digest, file_digest, write_text
from campusgate.warehouse import sql
from campusgate.warehouse.snapshot import Manifest, Snapshot

VERSION = 2  # of the built-in checks; raise it when they change, so that stored findings are found again
RESULTS = TypeAdapter(list[ExpectationResult])


def findings_for(snapshot: Snapshot, own_suites: Mapping[Path, str]) -> list[ExpectationResult]:
    """The results of the built-in expectations and of `own_suites`. They are kept for further releases."""
    suites = [[path.name, file_digest(path)] for path in own_suites]
    stored = snapshot.derived / f"quality-{digest([VERSION, suites])[:16]}.json"
    if stored.exists():
        return RESULTS.validate_json(stored.read_bytes())
    with snapshot.connect() as connection:
        findings = validate(connection, snapshot.manifest, own_suites)
    if all(finding.ran for finding in findings):
        write_text(stored, RESULTS.dump_json(findings).decode())
    return findings


def validate(connection: sql.Connection, manifest: Manifest, own_suites: Mapping[Path, str]) -> list[ExpectationResult]:
    """Check each table that has rows; expectations hold on an empty table, so it proves nothing."""
    tables = [table for table, count in manifest.rows.items() if count]
    findings = []
    for table in tables:
        for expectation in sorted(suite_for(table, manifest), key=lambda one: one.description):
            unexpected = sql.scalar(connection, f"SELECT count(*) FROM (SELECT 1 {expectation.unexpected_rows})")
            findings.append(
                ExpectationResult(
                    table,
                    expectation.description,
                    met=unexpected == 0,
                    ran=True,
                    unexpected=unexpected,
                    blocks=expectation.blocks,
                )
            )
    if own := {path: table for path, table in own_suites.items() if table in tables}:
        from campusgate.quality.own_validation import validate_own  # Its libraries take seconds to import.

        findings += validate_own(connection, own)
    return sorted(findings, key=lambda finding: tables.index(finding.table))
