"""The fairness audit and the comparison of models on a user's own file, with no spec or policy."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from campusgate.checks.table import Columns, read_columns
from campusgate.config.limits import Limits
from campusgate.config.model import fold
from campusgate.errors import BadInput
from campusgate.fairness.attributes import quartiles
from campusgate.fairness.audit import LEVEL, Auditor, FairnessAudit, FairnessFinding
from campusgate.fairness.comparison import ModelComparison, compare_models
from campusgate.fairness.evidence import audit_blocks, comparison_blocks
from campusgate.features.outcomes import above_class_median, yes_or_no
from campusgate.gates.result import GateResult
from campusgate.gates.shared.fairness_verdict import verdict
from campusgate.learning.encoding import row_classes
from campusgate.reports.blocks import Block, Note, students
from campusgate.reports.pages import render
from campusgate.storage import check_replaceable, write_text


@dataclass(frozen=True, kw_only=True)
class Question:
    """What to audit in a file. Names are its headers."""

    outcome: str
    positive: Sequence[str] = ()  # the values that count as yes, unless the outcome is yes or no already
    above_median: bool = False  # yes is a number above the median of the row's class
    groups: Sequence[str] = ()
    quartiles: Sequence[str] = ()
    references: Mapping[str, str] = field(default_factory=dict)
    person: str | None = None
    one_row_per_student: bool = False  # although a column repeats as an id would
    course: str | None = None
    term: str | None = None
    intersections: bool = True
    tolerance: float = Limits().fairness_gap
    level: float = LEVEL
    k: int = Limits().k

    def __post_init__(self) -> None:
        if not self.groups and not self.quartiles:
            raise BadInput("Name at least one column whose groups to compare, with `--group` or `--quartiles`.")
        if self.positive and self.above_median:
            raise BadInput("Give `--positive` or `--above-median`, not both.")
        if not (0 < self.level < 1 and 0 <= self.tolerance <= 1 and self.k >= 1):
            raise BadInput("`--level` and `--tolerance` are shares between 0 and 1, and `--k` is 1 or more.")

    @property
    def columns(self) -> list[str]:
        named = (self.outcome, self.course, self.term, *self.groups, *self.quartiles)
        return [name for name in named if name]

    @property
    def meaning(self) -> str:
        if self.above_median:
            return f"{self.outcome} above the median"
        return f"{self.outcome} = {' or '.join(self.positive)}" if self.positive else self.outcome


@dataclass(frozen=True)
class Answer:
    file: Path
    question: Question
    audit: FairnessAudit  # of the scores, or of the recommended model
    model: str
    notes: list[str]
    comparison: ModelComparison | None = None

    @property
    def result(self) -> GateResult:
        return verdict({self.question.meaning: self.audit}, [])

    def summary(self) -> dict[str, Any]:
        """The verdict, the finding and every test, as `--json` prints them."""
        found = {
            "gates": [self.result.brief()],
            "finding": self.audit.finding,
            "notes": self.notes,
            "tests": [asdict(gap) for gap in self.audit.gaps],
        }
        if not (compared := self.comparison):
            return found
        models = [
            {"name": name, "accuracy": compared.accuracy[name], "auc": compared.auc[name], "finding": audit.finding}
            | {"tests": [asdict(gap) for gap in audit.gaps]}
            for name, audit in compared.audits.items()
        ]
        advice = {"recommended": compared.recommended, "lead": asdict(compared.lead), "baseline": compared.baseline}
        return advice | {"coefficients": compared.coefficients, "models": models} | found

    def write_report(self, path: Path) -> None:
        """Write the audit as an HTML page at `path`, which may replace only an earlier report."""
        check_replaceable(path)
        details: list[Block] = [Note(text=note) for note in self.notes]
        answer: list[Block] = []
        if self.comparison:
            recommendation, *evidence = comparison_blocks(self.comparison, self.question.meaning)
            answer.append(recommendation)
            details += evidence
        details += audit_blocks(self.audit, self.model, self.question.meaning)
        result = self.result.model_copy(update={"details": details})
        title = f"Fairness audit of {self.file.name}"
        write_text(path, render("findings.html", title=title, answer=answer, gates=[result], blocks=[]))


def audit_scores(
    file: Path, question: Question, score: str, threshold: float | str | None = None, order: Sequence[str] = ()
) -> Answer:
    """`order` lists the scores, lowest first, where they are words."""
    table = read_columns(file, [*question.columns, score], question.person, question.one_row_per_student)
    scores = table.scores(score, order)
    cut = _threshold(table, scores, score, threshold, order)
    rows = _Rows(table, question, scores.notna())
    scores = scores[rows.kept]
    notes = [*rows.notes, f"The prediction is yes where {score} is {order[int(cut)] if order else f'{cut:g}'} or more."]
    ranks = scores.rank()
    if ranks[rows.outcome == 1].mean() < ranks[rows.outcome == 0].mean():
        notes.append(
            f"A higher {score} makes {question.meaning} less likely. If it is a score of risk, name the outcome that "
            "it warns of with `--positive`."
        )
    audit = rows.auditor.audit(rows.outcome, scores, cut)
    if unscored := rows.unscored_group():
        audit = replace(audit, doubt=unscored)
        notes += [unscored] * (audit.finding != FairnessFinding.TOO_FEW)
    return Answer(file, question, audit, score, notes)


def compare_on_file(file: Path, question: Question, features: Sequence[str], seed: int = 0) -> Answer:
    """Train the models on the file's `features`, and compare their accuracy and fairness."""
    if fold(question.outcome) in {fold(name) for name in features}:
        raise BadInput(f"--feature: {question.outcome!r} is the outcome, so it cannot also predict it.")
    table = read_columns(file, [*question.columns, *features], question.person, question.one_row_per_student)
    rows = _Rows(table, question)
    given = pd.DataFrame({name: table.feature(name) for name in features})[rows.kept]
    courses = table.text(question.course)[rows.kept].fillna("") if question.course else np.zeros(len(given))
    found = compare_models(given, rows.outcome, courses, rows.students, rows.auditor, seed)
    notes = [*rows.notes, f"The verdict and the gaps are those of the recommended model: {found.recommended}."]
    return Answer(file, question, found.audits[found.recommended], found.recommended, notes, found)


class _Rows:
    """The rows that can be audited, and an auditor that knows their groups."""

    def __init__(self, table: Columns, question: Question, scored: pd.Series | bool = True) -> None:
        classes = row_classes(table.rows[[name for name in dict.fromkeys((question.term, question.course)) if name]])
        if question.above_median:
            outcome = above_class_median(table.numbers(question.outcome), classes)
        else:
            advice = "Say which values count as yes with `--positive`, or use `--above-median`."
            outcome = yes_or_no(
                table.text(question.outcome), question.positive, f"{table.path}, {question.outcome}", advice
            )
        people = table.text(table.person) if table.person else pd.Series(table.rows.index)
        if people.isna().any():
            raise table.fault(str(table.person), people.isna(), "is empty", "Every row needs its student.")
        self.kept = outcome.notna() & scored
        self.outcome = outcome[self.kept].to_numpy(int)
        self.students = people[self.kept]
        if len(np.unique(self.outcome)) < 2:
            raise BadInput(f"{table.path}: the usable rows must hold both a yes and a no for {question.meaning}.")
        attributes = {name: table.text(name) for name in question.groups}
        attributes |= {f"{name} quartile": quartiles(table.numbers(name), classes) for name in question.quartiles}
        self.auditor = Auditor(
            tolerance=question.tolerance,
            level=question.level,
            k=question.k,
            references=question.references,
            intersections=question.intersections,
        ).fit(pd.DataFrame(attributes)[self.kept], self.students)
        known = outcome.notna()
        self._with_outcome = pd.DataFrame(attributes)[known], people[known], self.kept[known]
        self.notes = [
            f"{one.name} has no two groups of {question.k} students to compare. For numbers, try `--quartiles`."
            for one in self.auditor.attributes_
            if len(one.groups) < 2 and not one.intersection
        ]
        if lacking := int((~self.kept).sum()):
            self.notes.append(f"Rows left out for lack of an outcome or a score: {students(lacking, question.k)}.")
        if table.person and not question.person:
            self.notes.append(f"Students were counted by {table.person}.")
        elif not table.person:
            self.notes.append("Each row is taken to be one student. If not, name their id with `--person`.")

    def unscored_group(self) -> str:
        """A model that gives a group no scores would otherwise look fair, since those rows are left out."""
        attributes, people, scored = self._with_outcome
        if scored.all():
            return ""
        auditor = replace(self.auditor, references=None, intersections=False).fit(attributes, people)
        for gap in auditor.audit(scored.astype(int), scored).gaps:
            if gap.criterion == "independence" and gap.proven:
                return (
                    f"Scores are missing unevenly: {gap.rate:.0%} of students with {gap.attribute} {gap.group} have "
                    f"one, against {gap.reference_rate:.0%} for {gap.reference}."
                )
        return ""


def _threshold(table: Columns, scores: pd.Series, name: str, given: float | str | None, order: Sequence[str]) -> float:
    if order:
        levels = [level.strip().casefold() for level in order]
        if str(given).strip().casefold() not in levels:
            raise BadInput(f"--threshold: give the lowest {name} that predicts yes; choose from {', '.join(order)}")
        return levels.index(str(given).strip().casefold())
    if given is None:
        if not scores.dropna().between(0, 1).all():
            raise BadInput(
                f"{table.path}: {name} is not a chance between 0 and 1. Give the lowest score that predicts yes with "
                "`--threshold`."
            )
        return 0.5
    number = float(pd.to_numeric(given, errors="coerce"))
    if not np.isfinite(number):
        raise BadInput("--threshold: give a number, or list scores that are words with `--order`.")
    return number
