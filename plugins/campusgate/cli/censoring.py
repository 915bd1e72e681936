"""Commands about guessing protected attributes."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from campusgate.cli.output import Json, command, print_gates, print_json, print_table
from campusgate.storage import write_text

app = typer.Typer()

Page = Annotated[Path | None, typer.Option("--report", help="Also write the evidence to this HTML file.")]


@app.command()
def infer(
    file: Annotated[
        Path, typer.Argument(help="A table that holds the protected column beside those that would leave.")
    ],
    protect: Annotated[list[str], typer.Option(help="A column to guess from the others. Repeat for several.")],
    person: Annotated[str | None, typer.Option(help="The column that links a person's rows.")] = None,
    outcome: Annotated[list[str] | None, typer.Option(help="An outcome, whose own leak is shown apart.")] = None,
    ignore: Annotated[list[str] | None, typer.Option(help="A column that would not leave.")] = None,
    k: Annotated[int, typer.Option("--k", min=1, help="Groups under this size are pooled.")] = 10,
    limit: Annotated[float, typer.Option(min=0, max=1, help="The advantage allowed: 2 × accuracy − 1.")] = 0.10,
    report: Page = None,
    as_json: Json = False,
) -> None:
    """Test whether a protected attribute can be guessed from a file's other columns."""
    from campusgate.checks.inference import infer_from_file
    from campusgate.config import Limits
    from campusgate.reports.pages import render

    with command(as_json):
        limits = Limits(k=k, inference_advantage=limit)
        result = infer_from_file(
            file, protect, person=person, outcomes=outcome or [], ignore=ignore or [], limits=limits
        )
        if report:
            write_text(report, render("findings.html", title=f"What {file.name} gives away", gates=[result], blocks=[]))
    if as_json:
        print_json({"gates": [result.brief()]})
    else:
        print_gates([result.brief()])
        for table in (block for block in result.details if block.kind == "table"):
            typer.secho(f"\n{table.title}", bold=True)
            print_table(table.header, table.rows)
    raise typer.Exit(result.blocks)


@app.command()
def reproduce(
    folder: Annotated[Path, typer.Argument(help="The OULAD export.")],
    runs: Annotated[int, typer.Option(min=1, max=100, help="Splits and seeds for each figure.")] = 10,
    report: Page = None,
    as_json: Json = False,
) -> None:
    """Repeat the experiments of Hasan and Fritz, and print their figures beside ours."""
    from campusgate.papers.hasan_fritz import Reproduction, load_cohort
    from campusgate.releases.building.censor_notes import comparison
    from campusgate.reports.blocks import Table
    from campusgate.reports.pages import render
    from campusgate.workspace import Workspace

    def shown(value: float | str | None) -> str:
        return value if isinstance(value, str) else "" if value is None else f"{round(value, 2):,g}"

    with command(as_json):
        reproduction = Reproduction(*load_cohort(folder, Workspace()), runs=runs)
        figures = list(reproduction.figures())
        rows = [[figure.experiment, figure.measure, shown(figure.paper), shown(figure.ours)] for figure in figures]
        table = Table(title="Accuracies are in per cent", header=["Experiment", "Measure", "Paper", "Ours"], rows=rows)
        if report:
            blocks = [*comparison(reproduction.comparison(), limit=0.10), table]
            write_text(report, render("findings.html", title="Hasan and Fritz, repeated", gates=[], blocks=blocks))
    if as_json:
        print_json({"figures": [asdict(figure) for figure in figures]})
    else:
        print_table(table.header, table.rows)
