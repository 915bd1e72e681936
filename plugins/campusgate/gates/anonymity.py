"""Could anyone be picked out of the file, alone or beside what the recipient already holds?"""

from collections.abc import Iterable

import pandas as pd

from campusgate.anonymity.blocks import about_courses, measures_table, risk_contribution_tables, share
from campusgate.anonymity.curve import course_curve, curve_of
from campusgate.anonymity.differencing.released_table import ReleasedTable
from campusgate.anonymity.equivalence_classes import classes_of
from campusgate.anonymity.measures import Measures, measure
from campusgate.anonymity.risk_contributions import find_risk_contributions
from campusgate.disclosure import Form
from campusgate.gates.context import ReleaseContext
from campusgate.gates.gate import gate
from campusgate.gates.result import SEVERITY, GateResult, Judgement
from campusgate.gates.shared import prior_releases
from campusgate.gates.shared.balanced_copies import beside_balanced_copies
from campusgate.gates.shared.differencing import beside_prior_releases
from campusgate.gates.shared.group_outcomes import judge_groups
from campusgate.gates.shared.identified_rows import beside_identified_rows
from campusgate.gates.shared.named_groups import Grouping, of_known_columns, read_labels
from campusgate.reports.blocks import Block, Note
from campusgate.reports.charts import bars
from campusgate.warehouse import sql

MOST_COLUMNS_SHOWN = 12
# Column names are stripped, so none of a release can be one of these.
STUDENT = " student"
LINK = " code"
POPULATION = " population"


@gate(Form.REAL_ROWS)
def check(context: ReleaseContext) -> GateResult:
    return AnonymityCheck(context).result()


class AnonymityCheck:
    """The checks that every file of real rows gets. A kind adds its own by overriding the public members."""

    may_share_outcome = False
    """Whether a group with one outcome is flagged rather than failed."""
    differencing_remedy: str | None = None
    """How the kind can fit itself to earlier releases, if the spec has not asked it to."""

    def __init__(self, context: ReleaseContext) -> None:
        self.context = context
        self.k = context.limits.k
        self.table: ReleasedTable = prior_releases.released_table(context.id, context.candidate, context.disclosure)
        self.readings = read_labels(context, self.table) if self.table.classes_are_known else {}

    def population(self) -> pd.Series | None:
        """For each row, how many students of the whole snapshot its labels would fit; None if that is not known."""
        return None

    def groupings(self) -> Iterable[Grouping]:
        """The ways in which a reader can sort the rows into groups that they can name."""
        return of_known_columns(self.context, self.table.rows, self.table.codes, self.readings)

    def own_judgements(self, measures: Measures) -> list[Judgement]:
        """Whatever else the kind checks."""
        return []

    def result(self) -> GateResult:
        """The worst of all the judgements, with every summary and remedy."""
        measures, details = self._measure()
        anonymous = measures.k >= self.k
        judgements = [self._judge_k(measures)]
        if anonymous:
            groupings = self.groupings()
            judgements += beside_identified_rows(self.context, self.table)
            judgements += beside_balanced_copies(self.context)
            judgements += judge_groups(self.context, self.table, groupings, may_share_outcome=self.may_share_outcome)
        judgements += self.own_judgements(measures)
        if anonymous and prior_releases.for_differencing(self.context):
            judgement, tables = beside_prior_releases(self.context, self.table, self.differencing_remedy)
            judgements.append(judgement)
            details += tables
        judgements.sort(key=lambda judgement: -SEVERITY.index(judgement.verdict))
        return GateResult(
            name="anonymity",
            verdict=judgements[0].verdict,
            summary=" ".join(judgement.summary for judgement in judgements),
            remedy=" ".join(dict.fromkeys(judgement.remedy for judgement in judgements if judgement.remedy)),
            concerns=[judgement.summary for judgement in judgements if judgement.verdict != "pass"],
            measure="Fewest students who look alike",
            value=measures.k,
            low=measures.k,
            high=measures.k,
            limit=self.k,
            details=details,
        )

    def _judge_k(self, measures: Measures) -> Judgement:
        k = self.k
        if measures.k >= k:
            summary = f"At least {measures.k:,} students look alike in every row (the least allowed is {k})."
            return Judgement("pass", summary)
        if measures.people < k:
            summary = f"The release has fewer than {k} students, so none can hide among {k}."
            return Judgement("fail", summary, "Widen the cohort. So few can leave only as `kind: extract`.")
        below = share(measures.people_below_k / measures.people)
        summary = f"{below.capitalize()} of students look like fewer than {k} in all, so they could be picked out."
        return Judgement("fail", summary, self.context.spec.release.remedy)

    def _measure(self) -> tuple[Measures, list[Block]]:
        table = self.table
        sensitive = list(table.outcomes) if table.classes_are_known else []
        quasi_identifiers = [name for name in table.rows if name not in sensitive]
        rows = table.rows.assign(**{STUDENT: table.keys["student_id"], LINK: table.codes})
        population = self.population()
        if population is not None:
            rows[POPULATION] = population
        with classes_of(rows, list(rows.columns.drop([STUDENT, LINK])), STUDENT, LINK) as classes:
            sizes = None if population is None else POPULATION
            found = measure(classes, quasi_identifiers, self.k, sensitive, sizes, ordered=False, readings=self.readings)
            details: list[Block] = [measures_table(found, self.k)]
            if found.k < self.k and len(quasi_identifiers) <= MOST_COLUMNS_SHOWN:
                contributions = find_risk_contributions(classes, quasi_identifiers, self.k)
                details += risk_contribution_tables(contributions, self.k)
            curve = curve_of(classes, _stages([*quasi_identifiers, *sensitive]), self.k)
        if table.classes_are_known:
            curve |= self._curve_with_courses()
        return found, details + self._curve_blocks(curve)

    def _curve_with_courses(self) -> dict[str, float]:
        with self.context.connect() as connection:
            classes = self.table.keys[["student_id"]].assign(class_id=self.table.classes).drop_duplicates()
            connection.register("classes", classes)
            rows = "(SELECT student_id AS who, class_id, term, course FROM classes JOIN enrollments USING (student_id))"
            if not sql.scalar(connection, f"SELECT EXISTS (FROM {rows})"):
                return {}
            return course_curve(connection, rows, self.k, self.context.spec.term_order)

    def _curve_blocks(self, curve: dict[str, float]) -> list[Block]:
        blocks: list[Block] = []
        if any(curve.values()):
            caption = (
                f"Each bar is the share of students who look like fewer than {self.k} in all, to someone who knows "
                "that column and those above it."
            )
            if self.table.classes_are_known:
                caption += (
                    " Sensitive columns and courses do not count towards k: they show what knowing them would do."
                )
            percentages = {"students": [100 * value for value in curve.values()]}
            blocks.append(bars("As more is known", caption, list(curve), percentages, f"% of students below {self.k}"))
        if text := about_courses(curve, self.k):
            blocks.append(Note(text=text))
        return blocks


def _stages(columns: list[str]) -> dict[str, list[str]]:
    stages = {name: [name] for name in columns[:MOST_COLUMNS_SHOWN]}
    if rest := columns[MOST_COLUMNS_SHOWN:]:
        stages["all the rest"] = rest
    return stages
