"""`fidelity` and `memorisation` for a synthetic table, with or without a release around it."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from campusgate.anonymity.outcomes import is_outcome
from campusgate.config import Limits
from campusgate.config.analysis import Analysis
from campusgate.gates.findings.comparison import Comparison
from campusgate.gates.result import GateResult
from campusgate.gates.shared import synthetic_attacks, synthetic_fidelity
from campusgate.gates.shared.synthetic_leaks import with_disclosures
from campusgate.reports.blocks import Block, Note, Table
from campusgate.synthesis.evaluation.distances import (
    MOST_JUDGED,
    Measurement,
    discriminate_tables,
    level_distances,
    variation,
)
from campusgate.synthesis.evaluation.groups import STUDENT, RevealedGroup, find_revealed_groups
from campusgate.synthesis.evaluation.tables import FIRST_CONTROL, REAL, RELEASED, TableSamples
from campusgate.synthesis.tabular.columns import RARE
from campusgate.synthesis.tabular.domains import CODE_HEADER
from campusgate.warehouse import sql

FEWEST_REAL = 200
FEWEST_SYNTHETIC = 100
MOST_POOLED = 0.25  # of a column's values
MOST_PAIRED = 30  # columns whose pairs describe groups; the others do so alone
COLUMNS_SHOWN = 15
LEAK_REMEDY = "List fewer columns, widen the cohort, or set `epsilon`."
CONTROL = (
    "The outgoing copy was learned from all the students. The control is the same students, attacked through copies "
    "that were made in the same way without them."
)


def too_few(gate: str, real: int, synthetic: int) -> GateResult | None:
    """An inconclusive result for `gate` if there are too few students to judge by, or else None."""
    if real < FEWEST_REAL:
        summary = f"There are fewer than {FEWEST_REAL} real students, which is too few to judge a copy by."
        remedy = "Widen the cohort to 500 students or more. For counts and rates of fewer, use `kind: statistics`."
    elif synthetic < FEWEST_SYNTHETIC:
        summary = "There are too few synthetic students to judge."
        remedy = "Raise `students` to 500 or more."
    else:
        return None
    return GateResult(name=gate, verdict="inconclusive", summary=summary, remedy=remedy)


def comparison_of(real: pd.DataFrame, released: pd.DataFrame) -> Comparison:
    """Two tables with `student_id`, as the `findings` gate takes them."""
    return Comparison(
        real=real.drop(columns=STUDENT),
        real_students=real[STUDENT],
        released=released.drop(columns=STUDENT),
        released_students=released[STUDENT],
        categories=[name for name in real.columns if CODE_HEADER.search(name)],
        learned_from=1.0,
    )


def fidelity(samples: TableSamples, limits: Limits, equity: Sequence[str], seed: int) -> GateResult:
    """Tell the outgoing copy from the real students, and the control copies from their folds. The easier one counts."""
    random = np.random.default_rng(seed)
    profiles = samples.profiles()

    def score(*sides: np.ndarray) -> tuple[Measurement, list[str]]:
        count = min(*(int(side.sum()) for side in sides), MOST_JUDGED)
        real, synthetic = (profiles.iloc[random.permutation(np.flatnonzero(side))[:count]] for side in sides)
        return discriminate_tables(real, synthetic, seed)

    # Each fold is judged apart, since the other folds' copies have seen its students.
    by_fold = [score(samples.folds == fold, samples.sides == FIRST_CONTROL + fold) for fold in samples.control_folds]
    mean = float(np.mean([auc.value for auc, _ in by_fold]))
    margin = float(np.linalg.norm([(auc.high - auc.low) / 2 for auc, _ in by_fold])) / len(by_fold)
    held_out = (Measurement(mean, max(mean - margin, 0), min(mean + margin, 1)), by_fold[0][1])
    outgoing = score(samples.sides == REAL, samples.sides == RELEASED)
    auc, telling = max(outgoing, held_out, key=lambda found: found[0].high)
    remedy = "Widen the cohort, list fewer or coarser columns, or raise any `epsilon`."
    concerns = _losses(samples, equity, limits.k)
    return synthetic_fidelity.judge_fidelity(auc, telling, concerns, limits.fidelity_auc, remedy, _distances(samples))


def memorisation(
    samples: TableSamples,
    limits: Limits,
    seed: int,
    *,
    outcomes: Sequence[str],
    protected: Sequence[str],
    analyses: Sequence[Analysis],
    flags: Sequence[GateResult | None] = (),
) -> GateResult:
    """Attack the outgoing students, then search all of them for verbatim copies and for groups that they reveal.

    `flags` are further concerns to add.
    """
    result = synthetic_attacks.judge_attacks(samples.trials(seed), limits, LEAK_REMEDY, seed)
    result.details.append(Note(text=CONTROL))
    groups = _revealed_groups(samples, outcomes, protected, analyses)
    return with_disclosures(result, samples.copies(), groups, limits.k, LEAK_REMEDY, flags)


def _revealed_groups(
    samples: TableSamples,
    outcomes: Sequence[str],
    protected: Sequence[str],
    analyses: Sequence[Analysis],
) -> list[RevealedGroup]:
    sides = samples.sides[samples.students]
    rows = samples.rows.copy()
    names = list(rows.columns)
    outcomes = [
        name for name in names if sql.find_column(name, outcomes) or is_outcome(name, rows[name][sides == REAL])
    ]
    protected = [name for name in names if sql.find_column(name, protected) and name not in outcomes]
    describing = []
    for at, column in sorted(enumerate(samples.columns), key=lambda item: (item[1].is_number, item[1].size)):
        if column.name not in outcomes:
            describing.append(column.name)
            if column.name not in protected:
                rows[column.name] = samples.levels[:, at]
    rows[STUDENT] = samples.students
    real = rows[sides == REAL]
    released = rows[sides == RELEASED]
    batches = [describing[:MOST_PAIRED], *([name] for name in describing[MOST_PAIRED:])]
    found = []
    for batch in batches if outcomes or protected else []:
        read = list(dict.fromkeys([STUDENT, *batch, *outcomes, *protected]))
        found += find_revealed_groups(
            real[read], released[read], describing=batch, outcomes=outcomes, protected=protected
        )
    if crossed := _declared_cells(analyses, describing):
        found += find_revealed_groups(
            real, released, describing=[], outcomes=outcomes, protected=protected, crossed=crossed
        )
    return found


def _declared_cells(analyses: Sequence[Analysis], describing: list[str]) -> list[tuple[str, ...]]:
    """The sets of three or more columns in whose cells a copy is balanced, so that it keeps what a pair would blur."""
    found: set[tuple[str, ...]] = set()
    for analysis in analyses:
        for term in [(), *(analysis.formula.terms if analysis.formula else [])]:
            named = [*analysis.by, *(variable.column for variable in term)]
            columns = [name for name in describing if sql.find_column(name, named)]
            found.update(part for size in range(3, len(columns) + 1) for part in combinations(columns, size))
    return sorted(found)


def _losses(samples: TableSamples, equity: Sequence[str], k: int) -> list[str]:
    """What a copy may leave out altogether, which the discriminator overlooks or is not shown."""
    sides = samples.sides[samples.students]
    share_sent = min(samples.count(RELEASED) / samples.count(REAL), 1)
    losses = []
    for column in samples.columns:
        real = samples.rows[column.name][sides == REAL]
        released = samples.rows[column.name][sides == RELEASED]
        if real.notna().any() and released.isna().all():
            losses.append(f"{column.name} is empty in the copy, since too few students have a value.")
        elif column.labels is not None and (pooled := np.mean(column.read(real) == RARE)) > MOST_POOLED:
            losses.append(f"Over {min(np.floor(20 * pooled) / 20, 0.95):.0%} of {column.name} is too rare to be named.")
        if column.labels is not None and sql.find_column(column.name, equity):
            sizes = pd.Series(samples.students[sides == REAL]).groupby(real.to_numpy()).nunique()
            if erased := sorted(set(sizes.index[sizes * share_sent >= k]) - set(released)):
                losses.append(f"No synthetic student has this {column.name}: {', '.join(erased)}.")
    return losses


def _distances(samples: TableSamples) -> list[Block]:
    """How far the copy is from the real table, beside how far one half of the real students is from the other."""
    sides = samples.sides[samples.students]
    real = samples.levels[sides == REAL].astype(np.int64)
    released = samples.levels[sides == RELEASED].astype(np.int64)
    is_odd = samples.students[sides == REAL] % 2 == 1
    found = []
    for ours, theirs in ((real, released), (real[is_odd], real[~is_odd])):
        levels = [pd.factorize(column)[0] for column in np.vstack([ours, theirs]).T]
        single = [variation(column[: len(ours)], column[len(ours) :]) for column in levels]
        found.append([*level_distances(levels, len(ours)), *single])
    names = ["Single columns, on average", "Pairs of columns, on average", *samples.rows.columns]
    rows = list(zip(names, *found, strict=True))
    shown = [*rows[:2], *sorted(rows[2:], key=lambda row: row[2] - row[1])[:COLUMNS_SHOWN]]
    return [
        Table(
            title="Total variation distance from the real students, with the columns that differ most",
            header=["Of", "The copy", "One half of the real students from the other"],
            rows=[[name, f"{copy:.3f}", f"{chance:.3f}"] for name, copy, chance in shown],
        )
    ]
