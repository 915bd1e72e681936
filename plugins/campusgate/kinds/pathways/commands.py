"""Commands for looking into the model behind a pathways release, and for choosing an epsilon."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from campusgate.console import Json, ReleaseId, command, print_json, print_table
from campusgate.errors import BadInput
from campusgate.storage import check_replaceable, new_file, write_text
from campusgate.workspace import Workspace

if TYPE_CHECKING:
    from campusgate.reports.blocks import Block
    from campusgate.synthesis.synthesiser import Synthesiser

app = typer.Typer()
pathways = typer.Typer(help="Look into the model behind synthetic pathways.", no_args_is_help=True)
app.add_typer(pathways, name="pathways")

Report = Annotated[Path | None, typer.Option(help="Also write a page with the picture here.")]


@pathways.command()
def explain(
    id: ReleaseId,
    variable: Annotated[str, typer.Argument(help="An attribute, a course, 'grade in COURSE', enrols or load.")],
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Show the parents of a variable, and how strong each is."""
    from campusgate.reports.blocks import Note
    from campusgate.synthesis.explanation import CAUTION, UNITS, parents_chart

    with command(as_json):
        fitted = _model(id)
        strengths = fitted.model_.parents(variable)
        variable = strengths.name or variable
        if report:
            picture = parents_chart(variable, strengths, fitted.options.model)
            _write_page(report, f"Inside the model of {id}", [picture, Note(text=CAUTION)])
    if as_json:
        print_json({"variable": variable, "parents": strengths.to_dict(), "caution": CAUTION})
    else:
        rows = [[parent, f"{strength:.3f}"] for parent, strength in strengths.head(20).items()]
        print_table([f"Parent of {variable}", f"Strength: {UNITS[fitted.options.model]}"], rows)
        typer.echo(CAUTION)


@pathways.command("what-if")
def what_if(
    id: ReleaseId,
    fix: Annotated[list[str] | None, typer.Option(metavar="VARIABLE=VALUE", help="Give everyone this value.")] = None,
    odds: Annotated[
        list[str] | None, typer.Option(metavar="VARIABLE=VALUE:FACTOR", help="Multiply the odds of a value.")
    ] = None,
    prerequisite: Annotated[
        list[str] | None, typer.Option(metavar="COURSE=NEEDED", help="Bar a course until another is passed.")
    ] = None,
    students: Annotated[int, typer.Option(min=100, max=1_000_000, help="How many to sample on each side.")] = 20_000,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Change the model, sample again, and set the outcomes side by side."""
    from campusgate.reports.blocks import Note, Table
    from campusgate.synthesis import explanation
    from campusgate.synthesis.scenario import Scenario

    with command(as_json):
        if not (fix or odds or prerequisite):
            raise BadInput("Say what to change, with --fix, --odds or --prerequisite.")
        scenario = Scenario(
            fix=dict(_pair(text, "--fix") for text in fix or []),
            odds=dict(map(_odds, odds or [])),
            prerequisites=[_pair(text, "--prerequisite") for text in prerequisite or []],
        )
        found = explanation.what_if(_model(id), scenario, students)
        rows = [
            [str(name), f"{old:.3f}", f"{new:.3f}", f"{change:+z.3f}", f"{low:+z.3f} to {high:+z.3f}"]
            for name, old, new, change, low, high in found.itertuples()
        ]
        header = ["Outcome", "As fitted", "What if", "Change", "95% interval"]
        changes = [*(fix or []), *(f"odds of {text}" for text in odds or [])]
        changes += [f"{course} needs {needed}" for course, needed in scenario.prerequisites]
        table = Table(title="; ".join(changes), header=header, rows=rows)
        if report:
            picture = explanation.changes_chart(found, students)
            _write_page(report, f"What if, in the model of {id}", [Note(text=explanation.CAUTION), picture, table])
    if as_json:
        print_json({"outcomes": found.to_dict("index"), "caution": explanation.CAUTION})
    else:
        print_table(table.header, table.rows)
        typer.echo(explanation.CAUTION)


@pathways.command()
def export(id: ReleaseId, file: Annotated[Path, typer.Argument(help="Where to write it, as XMLBIF.")]) -> None:
    """Save the network of a `model: tables` release for pgmpy and other tools. No gate has judged this file."""
    with command():
        fitted = _model(id)
        if fitted.options.model != "tables":
            raise BadInput("Only `model: tables` makes a Bayesian network. Use `campusgate pathways explain`.")
        from campusgate.synthesis.bayesian_network.export import write_xmlbif

        with new_file(file) as scratch:
            write_xmlbif(fitted.model_.nodes_, scratch)
    typer.echo(f"Wrote {len(fitted.model_.nodes_):,} variables to {file}. Keep it inside the institution.")


@pathways.command()
def epsilon(
    spec: Annotated[Path, typer.Argument(help="A pathways spec.")],
    tried: Annotated[list[float] | None, typer.Option("--try", min=0.1, max=50, help="By default 1, 2, 4, 8.")] = None,
    report: Annotated[Path, typer.Option(help="Where to write the page with the plot.")] = Path("epsilon.html"),
    as_json: Json = False,
) -> None:
    """Plot fidelity against epsilon, to choose one. Nothing is released, and no budget is spent."""
    from campusgate.kinds.pathways.trials import try_epsilons
    from campusgate.reports.blocks import Note, Table
    from campusgate.synthesis.privacy.tradeoff import tradeoff_chart

    with command(as_json):
        check_replaceable(report)
        found, limit = try_epsilons(spec, tried or [1, 2, 4, 8], Workspace())
        rows = [
            [f"{at:g}" if at else "none", f"{auc.value:.3f}", f"{auc.low:.3f} to {auc.high:.3f}"]
            for at, auc in found.items()
        ]
        table = Table(title=f"The fidelity limit is {limit:.2f}", header=["Epsilon", "AUC", "95% interval"], rows=rows)
        inside = Note(text="These figures are not private. Keep this page inside the institution.")
        _write_page(report, f"Choosing an epsilon for {spec.name}", [tradeoff_chart(found, limit), table, inside])
    if as_json:
        print_json({"fidelity": [{"epsilon": at, **vars(auc)} for at, auc in found.items()], "report": str(report)})
    else:
        print_table(table.header, table.rows)
        typer.echo(f"Plot: {report}")


def _model(id: str) -> "Synthesiser":
    from campusgate.kinds.pathways.evidence import fitted_model
    from campusgate.kinds.pathways.options import PathwaysOptions
    from campusgate.releases.release import Release

    release = Release(id)
    if not isinstance(release.spec.release, PathwaysOptions):
        raise BadInput(f"Release {id} is of the kind {release.spec.release.kind}; these commands are for pathways.")
    return fitted_model(release)


def _write_page(path: Path, title: str, blocks: "list[Block]") -> None:
    from campusgate.reports.pages import render

    check_replaceable(path)
    write_text(path, render("findings.html", title=title, gates=[], blocks=blocks))


def _pair(text: str, option: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise BadInput(f"{option} {text}: write two names with = between them.")
    return name.strip(), value.strip()


def _odds(text: str) -> tuple[tuple[str, str], float]:
    pair, _, factor = text.rpartition(":")
    try:
        return _pair(pair, "--odds"), float(factor)
    except (ValueError, BadInput):
        raise BadInput(f"--odds {text}: write it as VARIABLE=VALUE:FACTOR, such as 'grade in MAT101=F:0.5'.") from None
