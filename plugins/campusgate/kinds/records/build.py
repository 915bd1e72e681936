"""`kind: records`: a table's rows, generalised as little as the limits and prior releases allow."""

import logging
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from campusgate.anonymity.differencing.matching import PriorTables, match
from campusgate.anonymity.differencing.released_table import ReleasedTable
from campusgate.anonymity.groups import distinct
from campusgate.anonymity.recoding.editions import Fitter, past_of, rows_in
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
from campusgate.kinds.records.evidence import TABLE, RecordsEvidence, SavedRecoding, disclosure_with_ids
from campusgate.kinds.records.next_edition import Edition, next_edition, says_the_same, without_csv_escapes
from campusgate.kinds.records.opt_outs import KnownIds
from campusgate.kinds.records.options import RecordsOptions
from campusgate.kinds.records.request import floor_for, lattice_for
from campusgate.kinds.records.roster import find_hierarchies, population, select_roster
from campusgate.leakage.assessment import Assessment
from campusgate.releases.building.codes import codes_for
from campusgate.releases.building.drafts import Draft
from campusgate.releases.building.nothing_new import NothingNew
from campusgate.warehouse import sql
from campusgate.warehouse.student_ids import comparable_ids

log = logging.getLogger(__name__)

# With more than this share of its rows outdated, or of today's missing, an edition's labels no longer suit it.
MOST_BEHIND = 0.2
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
        self.fitted_to = [
            prior
            for prior in prior_releases.for_differencing(context)
            if self.options.fit_to_earlier
            or self._is_edition(prior)
            or not isinstance(prior.spec.release, RecordsOptions)
        ]
        self.last_release: PriorRelease | None = None
        self.saved = SavedRecoding()
        self.prior = PriorTables([])
        with suppress(prior_releases.Incomparable):  # The gates say so.
            self.prior = prior_releases.held_tables(context, self.fitted_to)
            self.last_release = next(filter(self._is_edition, reversed(self.fitted_to)), None)
        stored_ids = None
        if self.last_release:
            evidence = RecordsEvidence.of(self.last_release.candidate)
            self.saved = evidence.recoding
            stored_ids = evidence.ids
        self.ids = KnownIds(context, stored_ids)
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
        found, edition = self._brought_up_to_date() or self._recoded_afresh()
        table = edition.table
        if self._is_same_request() and self.last and says_the_same(table, self.last):
            raise NothingNew(self.last.id, notes.nothing_new(self.last.id, self.context.limits.k))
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
        currency = [notes.currency(self.context, edition, found)] if self.last_release or found.held_back else []
        return Draft(
            summary=notes.summary(self.context, roster, table, saved),
            tables={TABLE: pd.concat([table.codes, table.rows], axis=1)},
            meanings=notes.meanings(roster, self.hierarchies, lattice, found),
            crosswalk=keys,
            notes=[*notes.notes(self.context, lattice, found), *currency],
            details=notes.details(self.context, self.hierarchies, roster, lattice, found),
            disclosure=disclosure_with_ids(self.options),
            evidence=RecordsEvidence(
                keys=keys,
                population=self._population(table, found),
                unblurred=pd.concat([roster.students, roster.quasi_identifiers, roster.sensitive], axis=1),
                recoding=saved,
                ids=self.ids.of(table.students),
            ),
        )

    @cached_property
    def last(self) -> ReleasedTable | None:
        """The last edition, with its labels as they were built."""
        if self.last_release is None:
            return None
        table = next(table for table in self.prior.tables if table.id == self.last_release.id)
        return without_csv_escapes(table) if self.last_release.spec.release.format == "csv" else table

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

    def _is_edition(self, prior: PriorRelease) -> bool:
        def shape(options: RecordsOptions) -> tuple[object, ...]:
            return options.table, options.link_rows, set(options.quasi_identifiers), set(options.sensitive)

        then = prior.spec.release
        same_name = prior.spec.name == self.context.spec.name
        return same_name and isinstance(then, RecordsOptions) and shape(then) == shape(self.options)

    def _continues_last_edition(self) -> bool:
        """Whether the last edition asked for the same rows in the same way, and went to this very recipient.

        Only then does an outdated row tell nothing new.
        """
        if self.last_release is None:
            return False
        then = self.last_release.spec
        aside = {"format", "fit_to_earlier", "hierarchies"}
        same_options = then.release.model_dump(exclude=aside) == self.options.model_dump(exclude=aside)
        return same_options and then.recipient in {self.context.spec.recipient, *self.context.recipient.formerly}

    def _is_same_request(self) -> bool:
        """Whether the same rows would make the same delivery as the last edition's."""
        if self.last_release is None or not self._continues_last_edition():
            return False
        then = self.last_release.spec
        now = self.context.spec
        return (then.recipient, then.purpose, then.release.format) == (now.recipient, now.purpose, now.release.format)

    def _brought_up_to_date(self) -> tuple[Recoding, Edition] | None:
        """The last edition with the changes that can be sent, or None if the rows must be recoded afresh."""
        lattice = self.lattice
        last = self.last
        if last is None or not (lattice.size and self._continues_last_edition()) or set(last.keys) != set(self.keys):
            return None
        levels = self._levels_as_before(last)
        today = self._table_at(levels, codes=pd.Series(range(lattice.size)))
        if match(replace(self.prior, tables=[last]), today).unmatched:
            return None
        must_go = self.ids.may_have_opted_out(last.students)
        edition = next_edition(self.context, today, last, must_go, self.prior, lattice.demands)
        kept = edition.kept
        behind = max(1 - kept.mean(), edition.outdated / max(len(edition.table.rows), 1))
        if behind > MOST_BEHIND or not lattice.spares_groups(kept):
            return None
        could_leave = lattice.settle(lattice.classes(levels), np.ones(lattice.size, dtype=bool), levels)
        found = replace(
            lattice.recoding(levels, kept),
            node=self._last_node(),
            caveat=AS_BEFORE,
            held_back=int((could_leave & ~kept).sum()),
        )
        if says_the_same(edition.table, last) or self.constraint.passes_full_attack(found, self._assess):
            return found, edition
        return None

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

    def _recoded_afresh(self) -> tuple[Recoding, Edition]:
        """Where nothing meets the limits, every row is at the top, for the gates to say why."""
        lattice = self.lattice
        log.info("Searching for the least blurring of %s rows", f"{lattice.size:,}")
        found = self.constraint.search(self._search, self._assess) if lattice.size else None
        found = found or lattice.recoding(lattice.levels_at(lattice.top), np.ones(lattice.size, dtype=bool))
        return found, Edition(self._table_at(found.levels, self.codes).only(found.kept), found.kept)

    def _search(self, accept: Accept | None) -> Recoding | None:
        search = self.search
        local = self.options.recoding == "local"
        fresh = search.best(local=local, accept=accept)
        if fresh is None or not self.prior.tables:
            return fresh
        as_before = None
        if self.last and local:
            past = past_of(self.lattice, self.last, self.keys, self.sensitive)
            as_before = best_local(search.labelled, search.floor, past)
        elif node := self._last_node():
            as_before = search.at(node)

        def table_at(levels: np.ndarray) -> ReleasedTable:
            return prior_releases.new_table(self.context, self._table_at(levels, self.codes))

        def whole_columns() -> Recoding | None:
            return search.best(local=False, accept=accept)

        # Equity labels are the last thing to give way. If nothing fits, the gate blocks `fresh` and says why.
        for lattice in dict.fromkeys([search.small_groups_aside, self.lattice]):
            if fitted := Fitter(lattice, table_at, self.prior, accept).fit(fresh, as_before, whole_columns):
                return fitted
        return fresh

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

    def _table_at(self, levels: np.ndarray, codes: pd.Series) -> ReleasedTable:
        """All of today's rows, at these `levels`."""
        bands = self.hierarchies.bands
        banded = {name: [(band, value) for value, band in bands[name].items()] for name in bands}
        return ReleasedTable(
            id=self.context.id,
            rows=self._rows(levels),
            keys=self.keys,
            students=self.students,
            codes=codes,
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
