"""The `campusgate` command. Commands import what they need when they run, so that `--help` answers at once."""

import typer

from campusgate.cli import releases, reviews, setup

app = typer.Typer(
    help="Gate releases of student data. Exit 0: done. 1: a gate or a rule refused. 2: bad input or usage.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # They would print local variables, which hold students' data.
)
for commands in (setup, releases, reviews):
    app.add_typer(commands.app)


def main() -> None:
    app()
