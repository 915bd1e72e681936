"""Gathers the page that reviewers decide from."""

from datetime import UTC, datetime

from campusgate.disclosure import Form
from campusgate.gates.candidate import Contents
from campusgate.gates.shared.redefinitions import redefinitions
from campusgate.ledger import Record
from campusgate.ledger.events import Built, Ingested
from campusgate.releases.attempts import Attempt, attempts_table, earlier_attempts
from campusgate.releases.column_origins import origins_table, queries_of
from campusgate.releases.release import Release
from campusgate.reports.blocks import Block, Note, Table
from campusgate.reports.pages import render
from campusgate.storage import write_text

ROWS_SHOWN = 5


def write_report(release: Release) -> None:
    """Write the release's report from its candidate, its gates' results and the ledger."""
    record = release.record
    spec = release.spec
    contents = release.candidate.contents if record.has(Built) else None
    attempts = earlier_attempts(release)
    context = release.context()
    page = render(
        "release.html",
        id=release.id,
        today=datetime.now(UTC).date().isoformat(),
        spec=spec,
        requester=record.request.requester,
        recipient=spec.recipient_under(release.policy),
        limits=spec.limits_under(release.policy),
        gates=release.results,
        contents=contents,
        columns=[*_columns(contents), *_invented_rows(release)] if contents else [],
        origins=origins_table(context, contents),
        redefined=redefinitions(context),
        queries=queries_of(context),
        attempts=attempts,
        provenance=_provenance(record, attempts),
    )
    write_text(release.report, page)


def _columns(contents: Contents) -> list[Table]:
    return [
        Table(
            title=f"{file.title}: {file.rows:,} rows",
            header=["Column", "Meaning"],
            rows=[[column.name, column.meaning] for column in file.columns],
        )
        for file in contents.files
    ]


def _invented_rows(release: Release) -> list[Table]:
    """The first rows of each synthetic file, once the memorisation gate has passed them as no student's own."""
    cleared = any(result.name == "memorisation" and result.verdict == "pass" for result in release.results)
    if not cleared or release.context().disclosure.form != Form.SYNTHETIC:
        return []
    tables = []
    for name in release.candidate.tables:
        rows = release.candidate.read(name).head(ROWS_SHOWN).convert_dtypes()  # CSV gives 3 as 3.0
        cells = rows.astype("str").fillna("").to_numpy().tolist()
        tables.append(Table(title=f"The first rows of {name}, which are invented", header=list(rows), rows=cells))
    return tables


def _provenance(record: Record, attempts: list[Attempt]) -> list[Block]:
    built = record.last(Built)
    blocks: list[Block] = []
    if attempts:
        blocks.append(attempts_table(attempts))
    if held := record.request.prior_releases:
        blocks.append(Note(text=f"The recipient holds, or could get, these releases: {', '.join(held)}."))
    for title, hashes in (
        ("Exports that were read", record.require(Ingested).inputs),
        ("Files that a vote binds to", built.files if built else {}),
    ):
        if hashes:
            blocks.append(Table(title=title, header=["File", "SHA-256"], rows=[list(pair) for pair in hashes.items()]))
    return blocks
