"""The `campusgate` command. Each module here that has an `app` adds its commands.

Commands import what they need when they run, so that `--help` answers at once.
"""

import atexit
import gc
import importlib
import pkgutil
import sys

import typer

app = typer.Typer(
    help="Gate releases of student data. Exit 0: done. 1: a gate or a rule refused. 2: bad input or usage.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # They would print local variables, which hold students' data.
)
for module in pkgutil.iter_modules(__path__):
    if commands := getattr(importlib.import_module(f"{__name__}.{module.name}"), "app", None):
        app.add_typer(commands)


def main() -> None:
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    # The libraries make millions of objects that never die. Sweeping them, and again at exit, costs seconds.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    app()
