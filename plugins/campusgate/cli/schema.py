"""The command that gives editors completion."""

from typing import Annotated, Literal

import typer

from campusgate.cli.output import print_json

app = typer.Typer()


@app.command()
def schema(of: Annotated[Literal["spec", "policy"], typer.Argument(help="Which kind of file.")]) -> None:
    """Print the JSON Schema of a spec or a policy, for an editor's completion."""
    from campusgate.config import Policy, Spec

    print_json((Spec if of == "spec" else Policy).model_json_schema())
