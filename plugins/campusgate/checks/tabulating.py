"""A protected table of counts from any file, with no spec or policy."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from campusgate.anonymity.outcomes import is_outcome
from campusgate.checks.whose_rows import person_to_count
from campusgate.errors import BadInput, Refused
from campusgate.sources.people import find_people
from campusgate.sources.reader import Export, read_whole
from campusgate.sources.spellings import unify_spellings
from campusgate.suppression.auditing import audit
from campusgate.suppression.choosing import choose_hidden
from campusgate.suppression.figures import LEAST_VALUES, Figures, Mask, Numbers
from campusgate.suppression.results import MOST_VALUES, hide_from_acquaintances, lopsided_cells
from campusgate.suppression.rounding import PRESETS, Rounding, choose_hidden_when_rounded
from campusgate.suppression.tables import cross_tabulate
from campusgate.warehouse import sql

MARK = "*"
MISSING = "(missing)"
COUNT = "students"
MOST_DIMENSIONS = 6


@dataclass(frozen=True)
class ProtectedTable:
    """The cells as text, which may be published, and facts about the protection, which are for whoever made it."""

    cells: pd.DataFrame
    person: str | None
    small: int
    further_hidden: int
    empty_hidden: int
    notes: list[str]


def tabulate_file(
    path: Path,
    by: Sequence[str],
    *,
    k: int = 10,
    person: str | None = None,
    one_row_per_student: bool = False,
    rounding: str | None = None,
    total: str = "Total",
) -> ProtectedTable:
    """Count the file's students by the columns `by`, with every margin, and protect the sensitive counts."""
    rule = _rounding_rule(rounding) if rounding else None
    with sql.connect() as connection:
        export = read_whole(connection, path, "tabulated")
        dimensions = dimensions_of(export, by)
        columns = [name for dimension in dimensions for name in dimension]
        people = find_people(connection, export.relation, export.columns)
        person = export.header(person) if person else person_to_count(path, people, one_row_per_student)
        if ids := [name for name in columns if name == person or name in people.ids]:
            raise BadInput(f"{path}: {ids[0]!r} names students, and a table by it would list them.")
        unify_spellings(connection, [export.relation], leave=set(export.columns) - set(columns))
        rows = read_text(connection, export, [*columns, person] if person else columns)
    if person and rows[person].isna().any():
        raise BadInput(f"{path}, row {rows[person].isna().argmax() + 1} below the header: {person} is empty. Mend it.")
    for name in columns:
        if (rows[name].str.casefold() == total.casefold()).any():
            raise BadInput(f"{path}: {name} has a value {total!r}, like the margins. Rename the margins with --total.")
    results = _results(path, rows, columns)
    rows = rows.fillna(MISSING)
    dimensions = _with_results_apart(dimensions, results)
    table = cross_tabulate(rows, dimensions, person, results)
    figures = Figures.of(table.matrix, table.atoms, public=table.known_empty()) if rule else table.figures(k)
    small = figures.small(k)
    lopsided = lopsided_cells(table, k)
    hidden, lower, upper = _protect(figures, small | lopsided, rule)
    if audit(figures.matrix, lower, upper, small | lopsided).narrowed.any():
        raise Refused(f"Some small count would be left with fewer than {LEAST_VALUES} values. Use fewer columns.")
    # What passed the audit is no less safe for hiding more.
    hidden |= lopsided if rule else table.empty_to_hide(k)
    if lopsided.any() and rule is None:
        # To someone who knows the students, each of a student's cells holds a result of its own.
        by_result = cross_tabulate(rows.drop_duplicates(), dimensions, None, results) if person else table
        hidden = hide_from_acquaintances(by_result, lopsided, hidden)
    cells = table.labels(total)
    heading = COUNT if COUNT not in columns else f"count of {COUNT}"
    cells[heading] = np.where(hidden, MARK, _as_text(figures.values, rule))
    notes = _notes(k, rule, hidden, person)
    if results and hidden.any():
        notes.append(f"A count by {' or '.join(results)} is also hidden if it is 0, or all but a few of its group.")
    if not (people.person or person or one_row_per_student):
        notes.append("No column of ids was found, so each row was counted as a different student.")
    return ProtectedTable(
        cells=cells,
        person=person,
        small=int(small.sum()),
        further_hidden=int((hidden & (figures.values >= k)).sum()),
        empty_hidden=int((hidden & (figures.values == 0)).sum()),
        notes=notes,
    )


def dimensions_of(export: Export, by: Sequence[str]) -> list[list[str]]:
    """The file's headers for each `--by`, in which `school/programme` is a hierarchy unless a column has that name."""
    dimensions = [[export.header(name) for name in ([text] if export.find(text) else text.split("/"))] for text in by]
    columns = [name for dimension in dimensions for name in dimension]
    if not 0 < len(dimensions) <= MOST_DIMENSIONS or len(set(columns)) < len(columns):
        raise BadInput(f"Name from 1 to {MOST_DIMENSIONS} different columns, each with --by.")
    return dimensions


def read_text(connection: sql.Connection, export: Export, columns: Sequence[str]) -> pd.DataFrame:
    """Some columns of the file, as text."""
    rows = connection.execute(f"SELECT {', '.join(map(export.column, columns))} FROM {export.relation} AS export").df()
    return rows.set_axis(list(columns), axis=1).astype("str")


def _results(path: Path, rows: pd.DataFrame, columns: Sequence[str]) -> list[str]:
    """The columns that read as results, such as `passed` or `grade`."""
    results = [name for name in columns if is_outcome(name, rows[name]) and rows[name].nunique() <= MOST_VALUES]
    for name in results:
        if rows[name].nunique() == 1:
            raise Refused(f"{path}: everyone has the same {name}, which a table by it would tell. Leave it out.")
    return results


def _with_results_apart(dimensions: list[list[str]], results: list[str]) -> list[list[str]]:
    """A hierarchy lists only the pairs that occur, so one of groups and results is crossed instead."""
    apart = []
    for columns in dimensions:
        is_mixed = len({name in results for name in columns}) > 1
        apart += [[name] for name in columns] if is_mixed else [columns]
    return apart


def _rounding_rule(text: str) -> Rounding:
    if text.casefold() in PRESETS:
        return PRESETS[text.casefold()]
    if text.isdecimal() and int(text) >= LEAST_VALUES:
        return Rounding(int(text))
    raise BadInput(f"--round takes {' or '.join(PRESETS)}, or a whole number of {LEAST_VALUES} or more.")


def _protect(figures: Figures, small: Mask, rule: Rounding | None) -> tuple[Mask, Numbers, Numbers]:
    """The cells to hide, and the least and the most that a reader then knows each cell to be."""
    if rule is None:
        hidden = choose_hidden(figures, small).hidden
        return hidden, *figures.known_bounds(hidden)
    lower, upper = rule.bands(figures.values)
    hidden = choose_hidden_when_rounded(figures, small, lower, upper).hidden
    return (
        hidden,
        np.where(hidden, figures.lower, np.maximum(lower, figures.lower)),
        np.where(hidden, figures.upper, np.minimum(upper, figures.upper)),
    )


def _as_text(counts: Numbers, rule: Rounding | None) -> list[str]:
    if rule is None:
        return [f"{count:.0f}" for count in counts]
    bands = zip(rule.round(counts), *rule.bands(counts), strict=True)
    return [f"<{upper + 1:.0f}" if lower == 0 else f"{rounded:.0f}" for rounded, lower, upper in bands]


def _notes(k: int, rule: Rounding | None, hidden: Mask, person: str | None) -> list[str]:
    notes = []
    if rule:
        notes.append(f"Counts are rounded to the nearest {rule.base}, so they may not add up to their totals.")
    if hidden.any():
        notes.append(f"{MARK} is a count under {k}, or one that is hidden so that those cannot be worked out.")
    if person:
        notes.append("A student counts once in each cell and total, so a total may be less than the sum of its cells.")
    return notes
