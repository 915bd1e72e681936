"""The quality gate's part of the report: counts, and never a value."""

from collections.abc import Sequence
from datetime import datetime

from campusgate.config import Source
from campusgate.quality.drift import DriftMeasure
from campusgate.quality.result import ExpectationResult
from campusgate.reports.blocks import Block, Note, Table
from campusgate.sources.joining.identities import label
from campusgate.warehouse.snapshot import Load, Manifest, Match

FILES_LISTED = 12  # past this many for a table, those without bad rows share a line


def accounts(loads: Sequence[Load]) -> Table:
    def listed(counts: dict[str, int]) -> str:
        return "; ".join(f"{count:,}: {why}" for why, count in counts.items()) or "0"

    return Table(
        title="What became of every input row",
        header=["File", "Table", "Read", "Loaded", "Skipped", "Quarantined"],
        rows=[
            [
                load.file,
                load.table.replace("_", " "),
                f"{load.rows:,}",
                f"{load.loaded:,}",
                listed(load.skipped),
                listed(load.quarantined),
            ]
            for table in dict.fromkeys(load.table for load in loads)
            for load in _condensed([load for load in loads if load.table == table])
        ],
    )


def freshness(sources: Sequence[Source], exported: Sequence[datetime], manifest: Manifest) -> Table:
    spans = {a.source: f"{a.first:%Y-%m-%d} to {a.last:%Y-%m-%d}" for a in manifest.activity if a.first and a.last}
    return Table(
        title="How recent the exports are",
        header=["Source", "Last written", "Events"],
        rows=[[label(source), f"{exported[at]:%Y-%m-%d}", spans.get(at, "")] for at, source in enumerate(sources)],
    )


def matches(found: Sequence[Match]) -> Table:
    return Table(
        title="How well the sources' ids match",
        header=["People in", "Looked for in", "People", "Found"],
        rows=[[m.source, m.against, f"{m.people:,}", f"{m.matched / max(m.people, 1):.1%}"] for m in found],
    )


def expectations(findings: Sequence[ExpectationResult]) -> Table:
    def outcome(finding: ExpectationResult) -> str:
        if finding.unexpected is not None:
            return f"{finding.unexpected:,}"
        return "0" if finding.met else "not met" if finding.ran else "not run"

    return Table(
        title="Expectations",
        header=["Table", "No rows should", "Rows that do"],
        rows=[[finding.table, finding.description, outcome(finding)] for finding in findings],
    )


def drift(earlier: str | None, changes: Sequence[DriftMeasure]) -> Block:
    if earlier is None:
        return Note(text="No earlier release of this name was approved, so there is none to compare the exports with.")
    return Table(
        title=f"Changes since {earlier}",
        header=["What", "Then", "Now", "Drifted"],
        rows=[[change.what, change.before, change.now, "yes" if change.drifted else "no"] for change in changes],
    )


def _condensed(loads: list[Load]) -> list[Load]:
    clean = [load for load in loads if not load.quarantined]
    if len(clean) <= FILES_LISTED:
        return loads
    together = Load(file=f"{len(clean):,} files", table=loads[0].table, loaded=sum(load.rows for load in clean))
    for load in clean:
        for rule, rows in load.skipped.items():
            together.set_aside(rows, rule, fault=False)
    return [together, *(load for load in loads if load.quarantined)]
