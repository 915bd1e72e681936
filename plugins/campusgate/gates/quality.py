"""Are the exports whole and consistent enough for the other gates' answers to mean anything?"""

from campusgate.gates.case import Case
from campusgate.gates.result import GateResult
from campusgate.quality.validation import Finding, validate
from campusgate.reports.blocks import Table
from campusgate.warehouse.snapshot import Load


def check(case: Case) -> GateResult:
    manifest, limit = case.snapshot.manifest, case.limits.quarantined
    with case.snapshot.connect() as connection:
        findings = validate(connection, manifest.rows)
    worst = max(manifest.loads, key=_quarantined_share)
    share = _quarantined_share(worst)
    result = GateResult(
        name="quality",
        verdict="pass",
        summary=f"The exports are consistent: {sum(manifest.rows.values()):,} rows loaded, "
        f"{sum(sum(load.quarantined.values()) for load in manifest.loads):,} set aside as unreadable.",
        measure="Largest share of a file's rows that was quarantined",
        value=share,
        low=share,
        high=share,
        limit=limit,
        details=[_accounts(manifest.loads), _expectations(findings)],
    )
    empty = [load.table for load in manifest.loads if not manifest.rows[load.table]]
    unmet = [finding for finding in findings if not finding.met]
    if share > limit:
        reason = max(worst.quarantined, key=worst.quarantined.__getitem__)
        result.verdict = "fail"
        result.summary = f"{share:.1%} of the rows of {worst.file} could not be loaded, mostly because {reason}."
        result.remedy = f"Mend the export until at most {limit:.1%} of its rows are bad. The quarantine lists them."
    elif empty:
        result.verdict = "inconclusive"
        result.summary = f"The exports hold no rows for {empty[0]}."
        result.remedy = "Export the data again, and check the spec's `path`."
    elif unmet:
        result.verdict = "fail"
        result.summary = " ".join(f"In {found.table}, {_outcome(found)} {found.description}." for found in unmet)
        result.remedy = "Mend those rows in the exports, or the spec's `columns` if they map the wrong headers."
    return result


def _quarantined_share(load: Load) -> float:
    return sum(load.quarantined.values()) / max(load.rows, 1)


def _outcome(finding: Finding) -> str:
    return "it could not be checked whether rows" if finding.unexpected is None else f"{finding.unexpected:,} rows"


def _accounts(loads: list[Load]) -> Table:
    def listed(counts: dict[str, int]) -> str:
        return "; ".join(f"{count:,}: {why}" for why, count in counts.items()) or "0"

    return Table(
        title="What became of every input row",
        header=["File", "Table", "Read", "Loaded", "Skipped", "Quarantined"],
        rows=[
            [
                load.file,
                load.table,
                f"{load.rows:,}",
                f"{load.loaded:,}",
                listed(load.skipped),
                listed(load.quarantined),
            ]
            for load in loads
        ],
    )


def _expectations(findings: list[Finding]) -> Table:
    return Table(
        title="Expectations",
        header=["Table", "No rows should", "Rows that do"],
        rows=[[f.table, f.description, "not run" if f.unexpected is None else f"{f.unexpected:,}"] for f in findings],
    )
