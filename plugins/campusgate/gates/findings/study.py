"""Runs every comparison of a release, for its gate and for its data sheet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from campusgate import registry
from campusgate.analyses.values import Unestimable
from campusgate.config.analysis import Analysis
from campusgate.disclosure import Form
from campusgate.gates.context import ReleaseContext
from campusgate.gates.findings.declared import declared_figures
from campusgate.gates.findings.equity import group_figures, overall_figures
from campusgate.gates.findings.figures import Change, Figure, judge, judge_by_interval
from campusgate.gates.findings.reading import ComparedValues, Sides
from campusgate.gates.findings.secrecy import Secrecy
from campusgate.warehouse import selection, sql


@dataclass
class Study:
    """Every figure with its judgement, and the declared analyses that could not be run."""

    k: int
    same_students: bool
    figures: list[Figure] = field(default_factory=list)
    impossible: dict[str, str] = field(default_factory=dict)  # the reason, by the analysis's name
    outcomes: set[str] = field(default_factory=set)
    unsent: set[str] = field(default_factory=set)  # attributes that the file lacks, known only through the crosswalk
    unjudged: list[tuple[Figure, Sides]] = field(default_factory=list)  # each figure, with the table that it is from

    def judged(self) -> "Study":
        """The study with `figures`, which are the `unjudged` ones judged together."""
        count = len(self.unjudged)
        figures = [replace(one, change=judge(one, sides, count, self.k)) for one, sides in self.unjudged]
        # Once one figure shows the file not to be faithful, the others no longer get the benefit of the doubt.
        for figure in figures if any(one.change for one in figures) else []:
            figure.change = figure.change or judge_by_interval(figure, self.k)
        return replace(self, figures=figures)

    def without_unsent(self) -> "Study":
        """The study as the recipient may know it: judged as if the `unsent` attributes had never been looked at."""
        own = [(figure, sides) for figure, sides in self.unjudged if self.unsent.isdisjoint(figure.columns)]
        return replace(self, unjudged=own, unsent=set()).judged()

    @property
    def changed(self) -> list[Figure]:
        """The figures that do not hold: those of declared analyses first, and the gravest first."""
        gravity: list[Change | None] = list(Change)
        found = [figure for figure in self.figures if figure.change]
        return sorted(found, key=lambda one: (one.analysis is None, gravity.index(one.change), -one.real.students))


def study_release(context: ReleaseContext) -> Study | None:
    """Compare a built release with its real students. None if its kind alters no data, or it is empty.

    The equity attributes that the file lacks are compared too, to see whether suppression fell on one group.
    """
    reference = registry.kind(context.spec.release.kind).comparisons
    if reference is None or not any(file.rows for file in context.candidate.contents.files):
        return None
    same_students = context.disclosure.form != Form.SYNTHETIC
    tables = [Sides.of(given, context.policy, same_students) for given in registry.resolve(reference)(context)]
    tables = [sides for sides in tables if len(sides.real) and len(sides.released)]
    if not tables:
        return None
    attributes = [*context.policy.equity, *context.disclosed]
    if sql.find_column("gender", attributes):
        attributes.append("sex")
    unsent = {}
    if same_students and len(tables[0].released) < len(tables[0].real):
        wanted = [name for name in dict.fromkeys(attributes) if not sql.find_column(name, tables[0].columns)]
        with context.connect() as connection:
            unsent = {str(name): values for name, values in selection.attributes(connection, wanted).items()}
    return study_tables(tables, attributes, context.spec.release.analyses, context.smallest_group, unsent)


def study_tables(
    tables: Sequence[Sides],
    attributes: Sequence[str],
    analyses: Sequence[Analysis],
    k: int,
    unsent: Mapping[str, pd.Series] | None = None,
) -> Study:
    """Judge the figures of the equity `attributes` and of `analyses`. `unsent` has further attributes, by student."""
    secrecy = Secrecy(max(k, 2))  # One student has no standard error.
    study = Study(secrecy.k, tables[0].same_students, unsent=set(unsent or {}))
    found: list[tuple[Figure, Sides]] = []
    compared: set[str] = set()
    for sides in tables:
        found += [(figure, sides) for figure in _usual_figures(sides, attributes, compared, secrecy)]
        compared |= set(sides.columns)
        study.outcomes |= set(sides.outcomes)
    for name, values in (unsent or {}).items():
        sides = tables[0].with_attribute(name, values)
        found += [(figure, sides) for figure in group_figures(sides, name, [], secrecy, with_sizes=True)]
    for analysis in analyses:
        sides = max(tables, key=lambda one: sum(bool(sql.find_column(name, one.columns)) for name in analysis.columns))
        try:
            found += [(figure, sides) for figure in declared_figures(sides, analysis, secrecy)]
        except Unestimable as reason:
            study.impossible[analysis.name] = str(reason)
    for figure, _ in found:
        figure.real_is_secret |= not secrecy.columns.isdisjoint(figure.measured)
    return replace(study, unjudged=found).judged()


def _usual_figures(sides: Sides, attributes: Sequence[str], compared: set[str], secrecy: Secrecy) -> list[Figure]:
    """The figures of one table, without those of the columns that were `compared` in an earlier one."""
    # A column of which the file tells nothing misleads nobody, unless an analysis was declared that needs it.
    measures = [
        measure
        for column in sides.columns
        for measure in sides.measures(column)
        if measure.released.notna().any() and _varies(measure, sides, secrecy.k)
    ]
    new = [measure for measure in measures if measure.column not in compared]
    figures = list(overall_figures(sides, new, secrecy))
    for column in (name for name in sides.columns if sql.find_column(name, attributes)):
        is_new = column not in compared
        figures += group_figures(sides, column, measures if is_new else new, secrecy, with_sizes=is_new)
    return figures


def _varies(measure: ComparedValues, sides: Sides, k: int) -> bool:
    """Whether k real students differ from the middle value. If fewer do, a mean would be about them alone."""
    differs = measure.real.notna() & (measure.real != measure.real.quantile(0.5, interpolation="lower"))
    return sides.real_students[differs].nunique() >= k
