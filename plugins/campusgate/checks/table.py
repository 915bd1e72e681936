"""Some columns of a user's file, with errors that name the place and never the value."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from campusgate.checks.whose_rows import person_to_count
from campusgate.errors import BadInput
from campusgate.learning.encoding import as_numbers
from campusgate.sources.people import find_people
from campusgate.sources.reader import read_whole
from campusgate.sources.spellings import unify_spellings
from campusgate.warehouse import sql
from campusgate.warehouse.schema import NO, NO_NUMBER, YES


@dataclass(frozen=True)
class Columns:
    path: Path
    rows: pd.DataFrame  # text, under the names that were asked for
    person: str | None = None  # the column of students, unless each row is one

    def text(self, name: str) -> pd.Series:
        """A column as the file spells it."""
        return self.rows[name]

    def numbers(self, name: str, advice: str = "Leave a missing number empty.") -> pd.Series:
        """A column as numbers. A cell that is not one raises `BadInput`, with `advice`."""
        text = self._without_gaps(name)
        numbers = pd.to_numeric(text.str.removesuffix("%"), errors="coerce").astype(float)
        if (wrong := text.notna() & ~np.isfinite(numbers)).any():
            raise self.fault(name, wrong, "is not a number", advice)
        return numbers.mask(text.str.endswith("%"), numbers / 100)

    def feature(self, name: str) -> pd.Series:
        """A column as numbers if it holds numbers, and else as text."""
        numbers = as_numbers(self._without_gaps(name))
        return self.rows[name] if numbers is None else numbers

    def scores(self, name: str, order: Sequence[str]) -> pd.Series:
        """Numbers as they are, yes and no as 1 and 0, and other words as their place in `order`."""
        words = self.rows[name].str.casefold()
        if order:
            places = words.map({level.strip().casefold(): at for at, level in enumerate(order)}).astype(float)
            if (wrong := words.notna() & places.isna()).any():
                raise self.fault(name, wrong, "is not listed in `--order`", "List every score, lowest first.")
            return places
        if words.dropna().isin(YES + NO).all():
            return words.isin(YES).astype(float).where(words.notna())
        return self.numbers(name, "Leave a missing score empty, and list scores that are words with `--order`.")

    def fault(self, name: str, wrong: pd.Series, problem: str, advice: str) -> BadInput:
        """An error that names the first row that is `wrong`, and not its value."""
        return BadInput(f"{self.path}, row {wrong.argmax() + 1} below the header: {name} {problem}. {advice}")

    def _without_gaps(self, name: str) -> pd.Series:
        return self.rows[name].mask(self.rows[name].str.casefold().isin(NO_NUMBER))


def read_columns(path: Path, names: Sequence[str], person: str | None, one_row_per_student: bool) -> Columns:
    """The named columns of the file at `path`, and that of its students: `person`, or else one that is found."""
    with sql.connect() as connection:
        export = read_whole(connection, path, "audited")
        if person is None:
            people = find_people(connection, export.relation, export.columns)
            person = person_to_count(path, people, one_row_per_student)
        wanted = list(dict.fromkeys([*names, *([person] if person else [])]))
        unify_spellings(connection, [export.relation], leave=set(export.columns) - set(map(export.header, wanted)))
        rows = connection.execute(
            f"SELECT {', '.join(map(export.column, wanted))} FROM {export.relation} AS export"
        ).df()
    return Columns(path, rows.set_axis(wanted, axis=1).astype("str"), person)
