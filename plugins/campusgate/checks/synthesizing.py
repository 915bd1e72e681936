"""A synthetic copy of any file, judged by a release's gates, with no spec or policy."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import ValidationError

from campusgate.anonymity.identifying import Identifier, identifying
from campusgate.checks.whose_rows import person_to_count
from campusgate.config import Limits, Policy
from campusgate.config.analysis import Analysis
from campusgate.errors import BadInput
from campusgate.gates.findings.gate import result_of
from campusgate.gates.findings.reading import Sides
from campusgate.gates.findings.study import study_tables
from campusgate.gates.result import GateResult
from campusgate.gates.shared import synthetic_tables
from campusgate.learning.ordering import row_order
from campusgate.reports.blocks import Block, Note
from campusgate.reports.spreadsheet import as_text
from campusgate.sources.people import find_people
from campusgate.sources.reader import read_whole
from campusgate.storage import new_file
from campusgate.synthesis.evaluation.tables import TableSamples
from campusgate.synthesis.tabular import wording
from campusgate.synthesis.tabular.controls import FOLD, STUDENT, control_copies, invent
from campusgate.synthesis.tabular.estimator import TableSynthesiser
from campusgate.warehouse import sql

NOT_APPROVED = (
    "Not approved for release. No reviewer has seen this copy, no opt-outs were applied, and no ledger or privacy "
    "budget records it. To send it outside the institution, request a release of `kind: synthetic`."
)
SEED = 0  # Asking again cannot reroll a verdict.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class JudgedCopy:
    """A synthetic table, the gates' verdicts on it, and what else its report says."""

    table: pd.DataFrame
    gates: list[GateResult]
    left_out: dict[str, str]  # what each column holds that identifies
    blocks: list[Block]

    def write(self, path: Path) -> None:
        """Save the table as Parquet, or as a CSV file in which no text can run as a formula."""
        with new_file(path) as scratch:
            if path.suffix == ".parquet":
                self.table.to_parquet(scratch, index=False)
            else:
                texts = self.table.select_dtypes("str")
                guarded = self.table.assign(**{name: texts[name].map(as_text, na_action="ignore") for name in texts})
                guarded.rename(columns=as_text).to_csv(scratch, index=False)


def synthesize_file(
    path: Path,
    *,
    columns: Sequence[str] = (),
    ignore: Sequence[str] = (),
    person: str | None = None,
    one_row_per_student: bool = False,
    analyses: Sequence[Analysis] = (),
    students: int | None = None,
    epsilon: float | None = None,
    k: int = 10,
) -> JudgedCopy:
    """Copy the file's `columns`, or all but `ignore`. Without `person`, the column of students is looked for."""
    real, person = _read(path, columns, ignore, person, one_row_per_student)
    left_out = _identifiers(real, k)
    real = real.drop(columns=list(left_out))
    real = _in_content_order(real)
    if refusal := synthetic_tables.too_few("memorisation", real[STUDENT].nunique(), students or len(real)):
        raise BadInput(f"{path}: {refusal.summary}")

    synthesiser = TableSynthesiser(
        student=STUDENT if person else None, k=k, analyses=analyses, epsilon=epsilon, parse_text=True, random_state=SEED
    )
    log.info("Fitting a model of %s columns", real.shape[1] - 1)
    invented = invent(synthesiser, real, students)
    log.info("Judging the copy")
    folds, controls = control_copies(synthesiser, real, invented[STUDENT].nunique(), SEED)
    samples = TableSamples.of(real.assign(**{FOLD: folds}), invented, controls, (), k)
    limits = Limits(k=k)
    policy = Policy()
    gates = [
        synthetic_tables.fidelity(samples, limits, policy.equity, SEED),
        synthetic_tables.memorisation(
            samples, limits, SEED, outcomes=policy.outcomes, protected=policy.protect, analyses=analyses
        ),
    ]
    sides = Sides.of(synthetic_tables.comparison_of(real, invented), policy, same_students=False)
    study = study_tables([sides], [*policy.equity, "sex"], analyses, k)
    if study.figures or study.impossible:
        gates.append(result_of(study))

    notes = [NOT_APPROVED, *wording.notes(k, epsilon, synthesiser.delta, person is not None)]
    notes += [f"{name} was left out, since it holds {kind}." for name, kind in left_out.items()]
    if epsilon is not None:
        notes.append("This report is outside the guarantee, and so is the choice of columns that were left out.")
    blocks = [*(Note(text=note) for note in notes), *wording.rules_table(synthesiser.rules_)]
    table = invented.rename(columns={STUDENT: person}) if person else invented.drop(columns=STUDENT)
    return JudgedCopy(table, gates, left_out, blocks)


def declared_models(models: dict[str, Sequence[str]]) -> list[Analysis]:
    """An analysis for each formula, from lists of them by family."""
    try:
        return [
            Analysis.model_validate({"name": f"{family}_{number}", "model": formula, "family": family})
            for family, formulas in models.items()
            for number, formula in enumerate(formulas, 1)
        ]
    except ValidationError as error:
        raise BadInput(f"A model cannot be read: {error.errors()[0]['msg'].removeprefix('Value error, ')}") from None


def _read(
    path: Path, columns: Sequence[str], ignore: Sequence[str], person: str | None, one_row_per_student: bool
) -> tuple[pd.DataFrame, str | None]:
    """The chosen columns as text, after a number for each student under `student_id`; and the column of students."""
    with sql.connect() as connection:
        export = read_whole(connection, path, "given")
        if person:
            person = export.header(person)
        else:
            people = find_people(connection, export.relation, export.columns)
            person = person_to_count(path, people, one_row_per_student)
        rows = connection.execute(f"FROM {export.relation}").df().astype("str")
        unwanted = {person, STUDENT, *map(export.header, ignore)}
        names = [name for name in dict.fromkeys(map(export.header, columns)) or rows.columns if name not in unwanted]
    if person and rows[person].isna().any():
        raise BadInput(
            f"{path}: {person} is empty in {rows[person].isna().sum():,} rows, so their person is not known."
        )
    students = pd.Series(pd.factorize(rows[person])[0] if person else rows.index, name=STUDENT)
    return pd.concat([students, rows[names]], axis=1), person


def _identifiers(real: pd.DataFrame, k: int) -> dict[str, str]:
    """The columns of names, addresses, ids and the like. A date is drawn afresh, so it is nobody's."""
    found = {}
    for name in real.columns.drop(STUDENT):
        pairs = real[[STUDENT, name]].dropna().drop_duplicates()
        kind = identifying(name, pairs[name].unique().tolist(), pairs[STUDENT].nunique(), k, len(pairs))
        if kind and kind != Identifier.EXACT_DATES:
            found[name] = str(kind)
    return found


def _in_content_order(real: pd.DataFrame) -> pd.DataFrame:
    """The students in an order that owes nothing to the file's. Each one's rows stay in the order of the file."""
    students = real[STUDENT].to_numpy()
    ranks = pd.Index(pd.unique(students[row_order(real.drop(columns=STUDENT), students)])).get_indexer(students)
    return real.iloc[np.argsort(ranks, kind="stable")].reset_index(drop=True)
