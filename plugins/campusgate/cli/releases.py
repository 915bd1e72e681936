"""Commands that make, show, publish and verify releases."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from campusgate.cli.output import Json, ReleaseId, command, print_json, print_release, print_table
from campusgate.workspace import Workspace

app = typer.Typer()


@app.command()
def run(spec: Annotated[Path, typer.Argument(help="A release spec.")], as_json: Json = False) -> None:
    """Load the exports, build the release and run its gates."""
    from campusgate import releases

    with command(as_json):
        summary = releases.run(spec).summary()
    print_release(summary, as_json)
    raise typer.Exit(summary["state"] == "blocked")


@app.command("list")
def list_releases(as_json: Json = False) -> None:
    """List every release, oldest first."""
    from campusgate.ledger import Ledger

    with command(as_json):
        found = [
            {"release": record.id, "state": record.state, "requested": record.entries[0].at}
            | {key: record.request[key] for key in ("recipient", "requester")}
            for record in Ledger(Workspace()).records()
        ]
    if as_json:
        print_json({"releases": found})
    elif found:
        print_table([key.capitalize() for key in found[0]], [release.values() for release in found])
    else:
        typer.echo("No releases yet. Make one with: campusgate run SPEC")


@app.command()
def show(release: ReleaseId, as_json: Json = False) -> None:
    """Show a release's verdicts and votes, and where its report is."""
    from campusgate.releases import Release

    with command(as_json):
        print_release(Release(release).summary(), as_json)


@app.command()
def publish(release: ReleaseId, as_json: Json = False) -> None:
    """Check an approved release once more, and deliver it."""
    from campusgate import releases

    with command(as_json):
        chosen = releases.Release(release)
        releases.publish(chosen)
        print_release(chosen.summary(), as_json)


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
        typer.echo("\n".join(found.problems) or f"Intact: {found.entries} entries about {found.releases} releases.")
    raise typer.Exit(bool(found.problems))
