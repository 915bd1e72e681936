"""Commands for getting started."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from campusgate.cli.output import Json, command, print_json
from campusgate.storage import write_text
from campusgate.workspace import Workspace

app = typer.Typer()


@app.command()
def init(as_json: Json = False) -> None:
    """Make the workspace, its ledger and a starter policy. What exists is left as it is."""
    from campusgate.ledger import Ledger

    workspace = Workspace()
    with command(as_json):
        Ledger(workspace).verify()
        if not workspace.policy_path.exists():
            write_text(workspace.policy_path, files("campusgate.config").joinpath("starter_policy.yml").read_text())
    if as_json:
        print_json({"workspace": str(workspace.home), "policy": str(workspace.policy_path)})
    else:
        typer.echo(f"Workspace: {workspace.home}\nNext, name your recipients and reviewers in {workspace.policy_path}")


@app.command()
def sample(
    folder: Annotated[Path, typer.Argument(help="Where to write the exports.")],
    students: Annotated[int, typer.Option(min=1, max=1_000_000)] = 6000,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Write the exports of an invented university, to try releases on."""
    from campusgate.sample.university import generate

    with command():
        generate(students, seed).write(folder)
    typer.echo(f"Wrote {students:,} invented students to {folder}")
