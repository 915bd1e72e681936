"""The last edition of a spec of real rows, and what the next one takes over from it."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from campusgate.anonymity.differencing.matching import PriorTables, match
from campusgate.anonymity.differencing.released_table import ReleasedTable, hashed
from campusgate.disclosure import Disclosure
from campusgate.gates.context import PriorRelease, ReleaseContext
from campusgate.gates.evidence import EditionEvidence
from campusgate.releases.building.editions.known_ids import KnownIds
from campusgate.releases.building.editions.wording import nothing_new
from campusgate.releases.building.nothing_new import NothingNew
from campusgate.reports.spreadsheet import as_text
from campusgate.warehouse.student_ids import comparable_ids

# Keys of `release` that may change between editions, since they choose no other rows or columns.
MAY_CHANGE = {"format", "fit_to_earlier", "hierarchies", "fairness", "compare_methods"}


class LastEdition:
    """`release` is the last edition, or None before the first. Its table is among the `prior` ones."""

    def __init__(self, context: ReleaseContext, release: PriorRelease | None, prior: PriorTables) -> None:
        self.context = context
        self.release = release
        self.prior = prior
        self.evidence = EditionEvidence.of(release.candidate) if release else None
        self.ids = KnownIds(context, self.evidence.ids if self.evidence else None)

    @cached_property
    def table(self) -> ReleasedTable | None:
        """Its rows, with their labels as they were built."""
        if self.release is None:
            return None
        table = next(table for table in self.prior.tables if table.id == self.release.id)
        if self.release.spec.release.format != "csv":
            return table
        return replace(table, rows=table.rows.map(_unescaped, na_action="ignore").astype(table.rows.dtypes))

    @cached_property
    def is_continued(self) -> bool:
        """Whether it asked for the same rows in the same way, and went to this very recipient.

        Only then does an outdated row tell nothing new.
        """
        if self.release is None:
            return False
        then = self.release.spec
        now = self.context.spec
        same_options = then.release.model_dump(exclude=MAY_CHANGE) == now.release.model_dump(exclude=MAY_CHANGE)
        return same_options and then.recipient in {now.recipient, *self.context.recipient.formerly}

    def is_matched_with(self, today: ReleasedTable) -> bool:
        """Whether its rows can be paired with `today`'s by their keys."""
        if self.table is None or set(self.table.keys) != set(today.keys):
            return False
        return not match(replace(self.prior, tables=[self.table]), today).unmatched

    def end_if_repeated(self) -> None:
        """For a draft with the very same rows: raise `NothingNew`, unless it would make another delivery."""
        if self.release and self.is_continued:
            specs = (self.release.spec, self.context.spec)
            if len({(spec.recipient, spec.purpose, spec.release.format) for spec in specs}) == 1:
                raise NothingNew(self.release.id, nothing_new(self.release.id, self.context.limits.k))

    def withheld_values(self, student_ids: pd.Series) -> pd.DataFrame:
        """The protected attributes of these students, by student_id. Those who have left keep what they had."""
        with self.context.connect() as connection:
            today = self.context.withheld_values(connection)
        ids = student_ids.drop_duplicates()
        if self.evidence is None:
            return today.reindex(index=pd.Index(ids))
        has_left = self.prior.hashed_exported.get_indexer(pd.Index(hashed(comparable_ids(ids)))) < 0
        leavers = self.evidence.with_leavers(today).reindex(index=pd.Index(ids[has_left]))
        return pd.concat([today.reindex(index=pd.Index(ids[~has_left])), leavers])


def with_ids(disclosure: Disclosure) -> Disclosure:
    """`disclosure`, for a release whose evidence has the `ids` that its next edition reads."""
    return disclosure.model_copy(update={"read_later": [*disclosure.read_later, EditionEvidence.path("ids")]})


def says_the_same(first: ReleasedTable, second: ReleasedTable) -> bool:
    """Whether two tables hold the same rows of the same students, in any order and under any codes."""

    def contents(table: ReleasedTable) -> np.ndarray:
        rows = pd.concat([table.students, table.rows[sorted(table.rows)]], axis=1).astype("str")
        return np.sort(pd.util.hash_pandas_object(rows, index=False).to_numpy())

    return np.array_equal(contents(first), contents(second))


def _unescaped(cell: object) -> object:
    """A cell of a CSV file, without the apostrophe that kept it from being run as a formula."""
    return cell[1:] if isinstance(cell, str) and cell.startswith("'") and as_text(cell[1:]) == cell else cell
