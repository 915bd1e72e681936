"""`kind: records`: a table's rows, generalised as little as the limits and prior releases allow."""

import logging
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from campusgate.anonymity.differencing.matching import PriorTables
from campusgate.anonymity.differencing.released_table import ReleasedTable
from campusgate.anonymity.groups import distinct
from campusgate.anonymity.recoding.catching_up import levels_to_catch_up
from campusgate.anonymity.recoding.editions import Fitter, HoldingBack, past_of, rows_in
from campusgate.anonymity.recoding.faithful import FaithfulSearch
from campusgate.anonymity.recoding.fixed_labels import UNPLACED, levels_as_before
from campusgate.anonymity.recoding.inference_constraint import InferenceConstraint
from campusgate.anonymity.recoding.lattice import Recoding
from campusgate.anonymity.recoding.local import Past, best_local, local_levels
from campusgate.anonymity.recoding.search import Accept
from campusgate.gates.candidate import CODE
from campusgate.gates.context import PriorRelease, ReleaseContext
from campusgate.gates.shared import prior_releases
from campusgate.kinds.records import notes
from campusgate.kinds.records.edition_rules import unsafe_rows
from campusgate.kinds.records.evidence import TABLE, RecordsEvidence, SavedRecoding, disclosure_of
from campusgate.kinds.records.options import RecordsOptions
from campusgate.kinds.records.request import floor_for, lattice_for
from campusgate.kinds.records.roster import find_hierarchies, population, select_roster
from campusgate.leakage.assessment import Assessment
from campusgate.releases.building.codes import codes_for
from campusgate.releases.building.drafts import Draft
from campusgate.releases.building.editions.last_edition import LastEdition, says_the_same, with_ids
from campusgate.releases.building.editions.next_edition import Edition, next_edition
from campusgate.releases.building.editions.wording import currency
from campusgate.warehouse import sql
from campusgate.warehouse.student_ids import comparable_ids

log = logging.getLogger(__name__)

AS_BEFORE = "it keeps the labels of the last edition"


def build(context: ReleaseContext) -> Draft:
    """The draft of a records release, with its evidence. Raises `NothingNew` if the recipient has this very file."""
    return _Builder(context).draft()


class _Builder:
    def __init__(self, context: ReleaseContext) -> None:
        self.context = context
        self.options = context.options(RecordsOptions)
        self.roster = select_roster(context)
        roster = self.roster
        # Another spec's records are left for the gate to judge, unless this spec asks to be fitted to them.
        fitted_to = [
            prior
            for prior in prior_releases.for_differencing(context)
            if self.options.fit_to_earlier
            or self._is_edition(prior)
            or not isinstance(prior.spec.release, RecordsOptions)
        ]
        last_release = None
        self.prior = PriorTables([])
        with suppress(prior_releases.Incomparable):  # The gates say so.
            self.prior = prior_releases.held_tables(context, fitted_to)
            last_release = next(filter(self._is_edition, reversed(fitted_to)), None)
        self.last = LastEdition(context, last_release, self.prior)
        self.saved = RecordsEvidence.of(last_release.candidate).recoding if last_release else SavedRecoding()
        self.hierarchies = find_hierarchies(context, roster, self.saved.ladders)
        banded = {name: roster.sensitive[name].map(bands) for name, bands in self.hierarchies.bands.items()}
        self.sensitive = roster.sensitive.assign(**banded).astype("str")
        self.lattice = lattice_for(context, roster, self.hierarchies, self.sensitive)
        self.search = FaithfulSearch(self.lattice, floor_for(self.options, self.hierarchies))
        # Rows under one code are not told apart later, so they go by their student alone.
        self.keys = roster.keys[["student_id"]] if self.lattice.linked else roster.keys
        self.students = comparable_ids(roster.students)

    def draft(self) -> Draft:
        roster = self.roster
        lattice = self.lattice
        found, table, outdated = self._brought_up_to_date() or self._recoded_afresh()
        if self.last.table and says_the_same(table, self.last.table):
            self.last.end_if_repeated()
        saved = SavedRecoding(
            ladders=self.hierarchies.builders,
            levels=dict(zip(lattice.columns, found.node, strict=True)) if found.node else {},
            covers={name: list(pairs) for name, pairs in table.covers.items()},
            loss=notes.plain_loss(lattice, found),
            caveat=found.caveat,
            limited_by=found.limited_by,
            unlabelled=notes.lost_labels(lattice, found),
        )
        keys = table.keys.join(table.codes).drop_duplicates(CODE)
        how_current = (
            [currency(self.context, outdated, found.held_back)] if self.last.release or found.held_back else []
        )
        return Draft(
            summary=notes.summary(self.context, roster, table, saved),
            tables={TABLE: pd.concat([table.codes, table.rows], axis=1)},
            meanings=notes.meanings(roster, self.hierarchies, lattice, found),
            crosswalk=keys,
            notes=[*notes.notes(self.context, lattice, found), *how_current],
            details=notes.details(self.context, self.hierarchies, roster, lattice, found),
            disclosure=with_ids(disclosure_of(self.options)),
            evidence=RecordsEvidence(
                keys=keys,
                population=self._population(table, found),
                unblurred=pd.concat([roster.students, roster.quasi_identifiers, roster.sensitive], axis=1),
                recoding=saved,
                ids=self.last.ids.of(table.students),
                withheld=self.last.withheld_values(keys["student_id"]).reset_index(),
            ),
        )

    @cached_property
    def codes(self) -> pd.Series:
        """A code for each of today's rows."""
        if not self.options.link_rows:
            return codes_for(self.context, self.roster.keys)
        own = self.roster.keys[["student_id"]].drop_duplicates()
        return self.roster.students.map(codes_for(self.context, own).set_axis(own["student_id"])).rename(CODE)

    @cached_property
    def constraint(self) -> InferenceConstraint:
        """What keeps a recoding from giving a protected attribute away."""
        context = self.context
        listed = self.options.listed
        # One that the spec lists is refused by the gate, however it is generalised.
        protected = {name: values for name, values in self.roster.withheld.items() if not sql.find_column(name, listed)}
        limits = context.limits.model_copy(update={"k": context.smallest_group})
        return InferenceConstraint(self.lattice, protected, limits, context.seed("records"))

    @cached_property
    def ways_to_hold_back(self) -> list[HoldingBack]:
        """In the order in which they are tried. Equity labels are the last thing to give way."""

        def table_at(levels: np.ndarray) -> ReleasedTable:
            return prior_releases.new_table(self.context, self._table_at(levels, self.codes))

        lattices = dict.fromkeys([self.search.small_groups_aside, self.lattice])
        return [HoldingBack(lattice, table_at, self.prior) for lattice in lattices]

    def _is_edition(self, prior: PriorRelease) -> bool:
        def shape(options: RecordsOptions) -> tuple[object, ...]:
            return options.table, options.link_rows, set(options.quasi_identifiers), set(options.sensitive)

        then = prior.spec.release
        same_name = prior.spec.name == self.context.spec.name
        return same_name and isinstance(then, RecordsOptions) and shape(then) == shape(self.options)

    def _brought_up_to_date(self) -> tuple[Recoding, ReleasedTable, int] | None:
        """The last edition with the changes that can be sent, and how many of its rows are outdated.

        None if the rows must be recoded afresh.
        """
        lattice = self.lattice
        last = self.last.table
        if last is None or not (lattice.size and self.last.is_continued):
            return None
        levels = self._levels_as_before(last)
        if not self.last.is_matched_with(self._table_at(levels)):
            return None
        edition = self._edition_at(levels, last)
        coarser = levels_to_catch_up(lattice, levels, edition.kept)
        if not edition.is_too_far_behind and (coarser != levels).any():
            caught_up = self._edition_at(coarser, last)
            if caught_up.kept.sum() > edition.kept.sum():
                levels, edition = coarser, caught_up
        kept = edition.kept
        if edition.is_too_far_behind or not lattice.spares_groups(kept):
            return None
        could_leave = lattice.settle(lattice.classes(levels), np.ones(lattice.size, dtype=bool), levels)
        found = replace(
            lattice.recoding(levels, kept),
            node=self._last_node(),
            caveat=AS_BEFORE,
            held_back=int((could_leave & ~kept).sum()),
        )
        if says_the_same(edition.table, last) or self.constraint.passes_full_attack(found, self._assess):
            return found, edition.table, edition.outdated
        return None

    def _edition_at(self, levels: np.ndarray, last: ReleasedTable) -> Edition:
        return next_edition(
            self.context,
            self._table_at(levels),
            last,
            self.prior,
            must_go=self.last.ids.may_have_opted_out(last.students),
            own_rules=partial(unsafe_rows, self.context, self.lattice.demands),
            linked=self.options.link_rows,
        )

    def _last_node(self) -> tuple[int, ...] | None:
        """The levels of the last edition, unless it was recoded locally."""
        if not self.saved.levels:
            return None
        levels = [self.saved.levels[name] for name in self.lattice.columns]
        return tuple(np.clip(levels, self.search.floor, self.lattice.top).tolist())

    def _levels_as_before(self, last: ReleasedTable) -> np.ndarray:
        """Rows that fit no class of `last` get its levels, or if it had none are recoded locally among themselves."""
        levels = levels_as_before(self.lattice, last, rows_in(last, self.keys))
        unplaced = levels[:, 0] == UNPLACED
        if unplaced.any():
            labelled = self.search.labelled
            if node := self._last_node():
                levels[unplaced] = labelled.levels_at(node)[unplaced]
            else:
                past = Past(levels.clip(min=0), changes=unplaced.astype(float))
                levels[unplaced] = local_levels(labelled, self.search.floor, past)[unplaced]
        return levels

    def _recoded_afresh(self) -> tuple[Recoding, ReleasedTable, int]:
        """Where nothing meets the limits, every row is at the top, for the gates to say why."""
        lattice = self.lattice
        log.info("Searching for the least blurring")
        found = self.constraint.search(self._search, self._assess) if lattice.size else None
        found = found or lattice.recoding(lattice.levels_at(lattice.top), np.ones(lattice.size, dtype=bool))
        return found, self._table_at(found.levels, self.codes).only(found.kept), 0

    def _search(self, accept: Accept | None) -> Recoding | None:
        search = self.search
        local = self.options.recoding == "local"
        fresh = search.best(local=local, accept=accept)
        if fresh is None or not self.prior.tables:
            return fresh
        as_before = None
        if self.last.table and local:
            past = past_of(self.lattice, self.last.table, self.keys, self.sensitive)
            as_before = best_local(search.labelled, search.floor, past)
        elif node := self._last_node():
            as_before = search.at(node)

        def whole_columns() -> Recoding | None:
            return search.best(local=False, accept=accept)

        for hold_back in self.ways_to_hold_back:
            if fitted := Fitter(hold_back, accept).fit(fresh, as_before, whole_columns):
                return fitted
        return fresh  # The gate blocks it, and says why.

    def _assess(self, found: Recoding, name: str) -> Assessment:
        context = self.context
        kept = found.kept
        return Assessment(
            self._rows(found.levels)[kept].reset_index(drop=True),
            self.roster.withheld[name][kept],
            self.roster.students[kept],
            codes=self.codes[kept],
            outcomes=list(self.sensitive),
            k=context.smallest_group,
            limit=context.limits.inference_advantage,
            exposed_limit=context.limits.exposed_share,
            seed=context.seed("inference"),
        )

    def _rows(self, levels: np.ndarray) -> pd.DataFrame:
        return self.lattice.labels(levels).join(self.sensitive)

    def _table_at(self, levels: np.ndarray, codes: pd.Series | None = None) -> ReleasedTable:
        """All of today's rows, at these `levels`. Without `codes` they are numbered."""
        bands = self.hierarchies.bands
        banded = {name: [(band, value) for value, band in bands[name].items()] for name in bands}
        return ReleasedTable(
            id=self.context.id,
            rows=self._rows(levels),
            keys=self.keys,
            students=self.students,
            codes=pd.Series(range(self.lattice.size)) if codes is None else codes,
            outcomes=list(self.sensitive),
            quasi_identifiers=list(self.lattice.columns),
            covers=self.lattice.covers(levels) | banded,
        )

    def _population(self, table: ReleasedTable, found: Recoding) -> pd.DataFrame:
        """By code, how many students its labels would fit: in the snapshot, or in the file if that has more."""

        def marks(rows: pd.DataFrame) -> np.ndarray:
            return pd.util.hash_pandas_object(rows[list(self.lattice.columns)], index=False).to_numpy()

        fitting = pd.Series(population(self.roster, self.hierarchies, found.levels))
        by_labels = fitting.groupby(marks(self.lattice.labels(found.levels))).min()
        classes, labels = pd.factorize(marks(table.rows))
        in_file = distinct(classes, pd.factorize(table.students)[0])
        sizes = np.maximum(by_labels.reindex(labels, fill_value=0).to_numpy(), in_file)
        return pd.DataFrame({CODE: table.codes, "population": sizes[classes]}).drop_duplicates(CODE)
