"""Commands that audit a model's scores, and compare five models, on a user's own file."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from campusgate.console import Json, Report, command, print_gates, print_json, print_table
from campusgate.errors import BadInput

if TYPE_CHECKING:
    from campusgate.checks.fairness import Answer, Question

app = typer.Typer()


def _option(name: str, help: str, metavar: str | None = "COL") -> Any:
    return typer.Option(name, help=help, metavar=metavar)


File = Annotated[Path, typer.Argument(help="A table with a row for each student or enrolment.")]
Outcome = Annotated[str, _option("--outcome", "What truly happened.")]
Positive = Annotated[list[str] | None, _option("--positive", "An outcome that counts as yes. Repeatable.", "VALUE")]
AboveMedian = Annotated[bool, _option("--above-median", "Yes is an outcome above the median of its class.", None)]
Groups = Annotated[list[str] | None, _option("--group", "An attribute whose groups to compare. Repeatable.")]
Quartiles = Annotated[list[str] | None, _option("--quartiles", "A number, grouped by quartile within each class.")]
References = Annotated[list[str] | None, _option("--reference", "Compare with this, not the largest.", "COL=GROUP")]
Person = Annotated[str | None, _option("--person", "The student's id, where a student has several rows.")]
OneRow = Annotated[bool, _option("--one-row-per-student", "No student has two rows.", None)]
Course = Annotated[str | None, _option("--course", "The course. A class is one course in one term.")]
Term = Annotated[str | None, _option("--term", "The term.")]
Intersections = Annotated[bool, typer.Option(help="Also compare the groups of each pair of attributes.")]
Tolerance = Annotated[float, typer.Option(help="The largest acceptable gap between two rates.")]
Level = Annotated[float, typer.Option(help="The chance of any false alarm, over all the tests.")]
Smallest = Annotated[int, _option("--k", "Withhold the rates of fewer students than this.", "N")]


def _shared_options(
    file: File,
    outcome: Outcome,
    groups: Groups = None,
    positive: Positive = None,
    above_median: AboveMedian = False,
    quartiles: Quartiles = None,
    references: References = None,
    person: Person = None,
    one_row_per_student: OneRow = False,
    course: Course = None,
    term: Term = None,
    intersections: Intersections = True,
    tolerance: Tolerance = 0.1,
    level: Level = 0.1,
    k: Smallest = 10,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Only the signature is used. All but the file, the report and JSON are fields of a Question."""


def _audit_command(answer: Callable[..., "Answer"]) -> None:
    """Make a command of a function that takes a file, a question and options of its own."""
    shared, own = (list(inspect.signature(function).parameters.values()) for function in (_shared_options, answer))

    def run(**given: Any) -> None:
        file, report, as_json = (given.pop(name) for name in ("file", "report", "as_json"))
        mine = {option.name: given.pop(option.name) for option in own[2:]}
        with command(as_json):
            _show(answer(file, _question(given), **mine), report, as_json)

    run.__signature__ = inspect.Signature([*shared[:2], *own[2:], *shared[2:]])  # type: ignore[attr-defined]
    app.command(answer.__name__.replace("_", "-"), help=answer.__doc__)(run)


def _question(options: dict[str, Any]) -> "Question":
    from campusgate.checks.fairness import Question

    given = {name: value for name, value in options.items() if value is not None}
    pairs = [reference.split("=", 1) for reference in given.pop("references", ())]
    if any(len(pair) < 2 for pair in pairs):
        raise BadInput("--reference: write the column and the group, as in `--reference gender=M`.")
    return Question(**given, references=dict(pairs))


@_audit_command
def fairness(
    file: Path,
    question: "Question",
    score: Annotated[str, _option("--score", "The model's score, or its yes or no.")],
    threshold: Annotated[
        str | None, _option("--threshold", "The lowest score that predicts yes; 0.5 for chances.", "SCORE")
    ] = None,
    order: Annotated[
        list[str] | None, _option("--order", "Scores that are words, lowest first. Repeatable.", "WORD")
    ] = None,
) -> "Answer":
    """Whom do a model's scores wrong? Tests for gaps between groups of students."""
    from campusgate.checks.fairness import audit_scores

    return audit_scores(file, question, score, threshold, order or ())


@_audit_command
def compare_models(
    file: Path,
    question: "Question",
    features: Annotated[list[str], _option("--feature", "A column to predict from. Repeatable.")],
) -> "Answer":
    """Would a simple model do? Compares five for accuracy and fairness, leaving one course out."""
    from campusgate.checks.fairness import compare_on_file

    return compare_on_file(file, question, features)


def _show(answer: "Answer", report: Path | None, as_json: bool) -> None:
    from campusgate.fairness.evidence import comparison_blocks, gap_tables

    if report:
        answer.write_report(report)
    if as_json:
        print_json(answer.summary() | {"report": str(report.absolute()) if report else None})
        return
    compared = answer.comparison
    for block in comparison_blocks(compared, answer.question.meaning) if compared else gap_tables(answer.audit):
        if block.kind == "table":
            typer.secho(block.title, bold=True)
            print_table(block.header, block.rows)
        elif block.kind == "note":
            typer.echo(block.text)
        typer.echo()
    for note in answer.notes:
        typer.echo(note)
    print_gates([answer.result.brief()])
    if report:
        typer.echo(f"Report: {report}")
