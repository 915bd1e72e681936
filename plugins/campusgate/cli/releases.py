"""Commands that make, show and publish releases."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from campusgate.console import Json, ReleaseId, command, print_json, print_release, print_table
from campusgate.workspace import Workspace

if TYPE_CHECKING:
    from campusgate.ledger import Records

app = typer.Typer()


@app.command()
def run(spec: Annotated[Path, typer.Argument(help="A release spec.")], as_json: Json = False) -> None:
    """Load the exports, build the release and run its gates."""
    from campusgate import releases

    with command(as_json):
        release = releases.run(spec)
        print_release(release, as_json)
    raise typer.Exit(release.state == "blocked")


@app.command("list")
def list_releases(as_json: Json = False) -> None:
    """List every release, oldest first."""
    from campusgate.ledger import Ledger
    from campusgate.ledger.states import spoken

    with command(as_json):
        workspace = Workspace()
        records = Ledger(workspace).records()
        statuses = _statuses(records, workspace) if records else {}
        found = [
            {"release": record.id, "state": record.state, "requested": record.entries[0].at}
            | {"recipient": record.request.recipient, "requester": record.request.requester}
            | statuses[record.id]
            for record in records
        ]
    if as_json:
        print_json({"releases": found})
    elif found:
        shown = [
            [
                one["release"],
                spoken(one["status"]),
                one["requested"][:16].replace("T", " "),
                one["recipient"],
                one["requester"],
            ]
            for one in found
        ]
        print_table(["Release", "State", "Requested (UTC)", "Recipient", "Requester"], shown)
    else:
        typer.echo("No releases yet. Make one with: campusgate run SPEC")


def _statuses(records: "Records", workspace: Workspace) -> dict[str, dict[str, str]]:
    from campusgate.releases.status import statuses_of

    return {id: status.as_json() for id, status in statuses_of(records, workspace).items()}


@app.command()
def show(release: ReleaseId, as_json: Json = False) -> None:
    """Show a release's verdicts and votes, and where its report is."""
    from campusgate.releases import Release

    with command(as_json):
        print_release(Release(release), as_json)


@app.command()
def publish(release: ReleaseId, as_json: Json = False) -> None:
    """Check an approved release once more, and deliver it."""
    from campusgate import releases

    with command(as_json):
        chosen = releases.Release(release)
        releases.publish(chosen)
        print_release(chosen, as_json)


@app.command()
def recheck(release: ReleaseId, as_json: Json = False) -> None:
    """Run a waiting release's gates again, if something that bears on it has changed."""
    from campusgate import releases

    with command(as_json):
        chosen = releases.Release(release)
        releases.recheck(chosen)
        print_release(chosen, as_json)


@app.command()
def withdraw(
    release: ReleaseId,
    reason: Annotated[str, typer.Option(help="Why. It is kept in the ledger, so name no student.")] = "",
    key: Annotated[Path | None, typer.Option(help="Your key, if this account is not the requester's.")] = None,
    as_json: Json = False,
) -> None:
    """Take back your own request, before it is delivered."""
    from getpass import getpass

    from campusgate import releases
    from campusgate.ledger import keys

    with command(as_json):
        chosen = releases.Release(release)
        releases.withdraw(chosen, reason, by=keys.load_key(key, lambda: getpass("Passphrase: ")) if key else None)
        print_release(chosen, as_json)
