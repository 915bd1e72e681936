"""Commands for auditors, and for whoever keeps the workspace."""

import json
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from campusgate.console import Json, command, print_json, print_table
from campusgate.errors import BadInput
from campusgate.storage import write_text
from campusgate.workspace import Workspace

app = typer.Typer()

DAY = ["%Y-%m-%d"]


@app.command()
def verify(
    checkpoint: Annotated[
        list[Path] | None, typer.Option(help="A checkpoint, or an audit.json, that was kept elsewhere. Repeatable.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Check the ledger's chain, every approval's signature, and the files that were put to the vote."""
    from campusgate import releases

    with command(as_json):
        found = releases.verify(checkpoints=checkpoint or ())
    if as_json:
        print_json({"valid": not found.problems, **asdict(found)})
    else:
        intact = f"Intact. Entries: {found.entries:,}. Releases: {found.releases:,}."
        typer.echo("\n".join(found.problems) or intact)
    raise typer.Exit(bool(found.problems))


@app.command()
def audit(
    since: Annotated[datetime | None, typer.Option(formats=DAY, help="The first day, in UTC.")] = None,
    until: Annotated[datetime | None, typer.Option(formats=DAY, help="The last day.")] = None,
    student: Annotated[str | None, typer.Option(help="A student's id: only the releases that drew on them.")] = None,
    recipient: Annotated[str | None, typer.Option(help="Only the releases to this recipient.")] = None,
    out: Annotated[Path | None, typer.Option(help="A folder for the files; by default in the workspace.")] = None,
    as_json: Json = False,
) -> None:
    """Report every request, refusal, vote and delivery, as HTML, CSV and JSON."""
    from campusgate import releases

    workspace = Workspace()
    with command(as_json):
        first, last = (day.date() if day else None for day in (since, until))
        found = releases.audit(workspace, first, last, student, recipient)
        if found.student_unknown:
            raise BadInput(found.warning)
        files = found.write(out or found.folder_in(workspace))
    if as_json:
        print_json(asdict(found) | {"files": {ending: str(path) for ending, path in files.items()}})
        return
    typer.echo(f"Deliveries: {len(found.disclosures)}. Events: {len(found.events)}.")
    if found.disclosures:
        rows = [
            [one.at[:10], one.release, one.recipient, one.purpose, f"{one.basis} {one.reference}", one.destroy_by]
            for one in found.disclosures
        ]
        print_table(["Day", "Release", "Recipient", "Purpose", "Basis", "Destroy by"], rows)
    for due in found.due_for_destruction:
        verb = "should have destroyed" if due.overdue else "must destroy"
        typer.echo(f"{due.recipient} {verb} {due.release} by {due.destroy_by}.")
    for ending in found.ending_agreements or []:
        typer.echo(f"The agreement {ending.agreement} {'ended' if ending.ended else 'ends'} on {ending.ends}.")
    typer.echo(f"Report: {files['html']}, with audit.csv and audit.json beside it")


@app.command()
def destroyed(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="The releases that the recipient destroyed.")],
    by: Annotated[str, typer.Option(help="Who confirmed it, for the recipient.")],
    on: Annotated[datetime | None, typer.Option(formats=DAY, help="The day of destruction; by default today.")] = None,
    document: Annotated[Path | None, typer.Option(help="The confirmation, whose hash the ledger keeps.")] = None,
    as_json: Json = False,
) -> None:
    """Record a recipient's confirmation that it has destroyed every copy of these releases."""
    from campusgate import releases

    with command(as_json):
        for id in ids:
            releases.record_destruction(releases.Release(id), by, on.date() if on else None, document)
    if as_json:
        print_json({"destroyed": ids})
    else:
        typer.echo(f"Recorded the destruction of {', '.join(ids)}.")


@app.command()
def checkpoint(file: Annotated[Path, typer.Argument(help="A new file to write.")], as_json: Json = False) -> None:
    """Sign the ledger's last entry. Keep the file elsewhere, for `verify --checkpoint`."""
    from campusgate.ledger import Ledger
    from campusgate.ledger.checkpoints import checkpoint_of

    workspace = Workspace()
    with command(as_json):
        if file.exists():
            raise BadInput(f"{file} exists already, and an earlier checkpoint is evidence. Name a new file.")
        mark = checkpoint_of(Ledger(workspace).verify(), workspace)
        write_text(file, json.dumps(mark, indent=2) + "\n")
    if as_json:
        print_json(mark)
    else:
        typer.echo(f"Signed {mark['entries']} entries. Keep {file} away from the workspace and its backups.")


@app.command()
def purge(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    as_json: Json = False,
) -> None:
    """Remove snapshots, candidates and quarantine that are past the policy's retention."""
    from campusgate import releases

    with command(as_json):
        done = releases.purge(dry_run=dry_run)
    if as_json:
        print_json({"dry_run": dry_run, **asdict(done)})
        return
    verb = "Would remove" if dry_run else "Removed"
    for path in done.removed:
        typer.echo(f"{verb} {path}")
    if any(str(path).startswith("history/") for path in done.removed):
        typer.echo("That includes a source's accumulated activity. Its next run will flag the files that are gone.")
    for release in done.abandoned:
        typer.echo(f"{'Would end' if dry_run else 'Ended'} {release}, whose checks were never finished")
    if done.postponed:
        typer.echo("Exports are being loaded, so no snapshot was looked at. Run this again later.")
    typer.echo(f"{verb} {done.bytes / 1e6:,.1f} MB in all." if done.removed else "Nothing is past its retention.")
