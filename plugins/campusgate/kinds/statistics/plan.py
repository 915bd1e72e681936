"""Every figure that a release could show, the sums that each tells, and what the recipient already holds."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from campusgate.analyses.tables import STUDENTS
from campusgate.analyses.values import Unestimable
from campusgate.anonymity.differencing.matching import Matched
from campusgate.config.analysis import Analysis
from campusgate.errors import BadInput
from campusgate.gates.context import ReleaseContext
from campusgate.gates.shared.aggregates import counted_rows
from campusgate.gates.shared.prior_releases import Incomparable
from campusgate.kinds.statistics.cohort import select_cohort
from campusgate.kinds.statistics.cross_products import isolating_sums
from campusgate.kinds.statistics.membership import Membership
from campusgate.kinds.statistics.models import Model, fit_models
from campusgate.kinds.statistics.options import StatisticsOptions
from campusgate.kinds.statistics.reader.counts import count_layer
from campusgate.kinds.statistics.reader.layer import Layer
from campusgate.kinds.statistics.reader.possible import possible_students
from campusgate.kinds.statistics.reader.results import result_layers
from campusgate.kinds.statistics.reader.totals import total_layers
from campusgate.kinds.statistics.sensitivity import Reason, SensitivityRules
from campusgate.kinds.statistics.source import SUM_DEFAULTS, TableSource, held_sources
from campusgate.kinds.statistics.tables import TableLayout
from campusgate.suppression.rounding import PRESETS, Rounding

NO_FIGURE = -1
MODEL = " model"  # the `header` of a figure that is a whole model


@dataclass(frozen=True)
class PlannedTable:
    """A table's true figures. `figures` has, under each header and for each row, the figure's place in the plan."""

    layout: TableLayout
    cells: pd.DataFrame
    truth: pd.DataFrame
    figures: dict[str, np.ndarray]


@dataclass(frozen=True)
class PlannedModels:
    """The model of each group, and its place among the plan's figures."""

    analysis: Analysis
    models: list[Model]
    figures: list[int]


@dataclass(frozen=True)
class Shown:
    """What a release says of each figure of its plan."""

    figures: np.ndarray  # whether it is given. Under rounding, a count is given rounded.
    bounds: np.ndarray  # whether it is a rate that is given as a bound


class Plan:
    """`figures` has a row for each figure, and `sums` one for each sum of the held releases and then of this one.

    A figure has its `analysis` and `header`; the `reason` why it is sensitive, and its `bound`, or ""; and the places
    of its cell's `count`, which is its own for a count or a model.
    """

    def __init__(self, context: ReleaseContext) -> None:
        options = context.options(StatisticsOptions)
        self.id = context.id
        self.k = context.limits.k
        self.rounding = _rounding(options.rounding)
        self.cohort = cohort = select_cohort(context)
        self.tables: list[PlannedTable] = []
        self.models: list[PlannedModels] = []
        self._figures: list[pd.DataFrame] = []
        self._sums: list[tuple[pd.DataFrame, pd.DataFrame]] = []

        layouts = []
        for analysis in options.analyses:
            with _explained(analysis):
                if analysis.model:
                    self._add_models(analysis)
                else:
                    layouts.append(TableLayout.of(cohort, analysis))
        table = counted_rows(context.id, cohort.keys, cohort.labels, cohort.outcomes)
        self.incomparable: Incomparable | None = None
        try:
            self.held, self.matched = held_sources(context, table)
        except Incomparable as lost:
            self.held, self.matched = [], Matched()
            self.incomparable = lost
        self.possible = _not_ruled_out(self.held, possible_students([*(own.table for own in self.held), table], self.k))
        for layout in layouts:
            with _explained(layout.analysis):
                self._add_table(layout)

        self.figures = pd.concat(self._figures, ignore_index=True)
        no_sums = pd.DataFrame(SUM_DEFAULTS | {"analysis": "", "figure": 0}, index=[0]).iloc[:0]
        cells = pd.concat([cohort.labels.iloc[:0], *(cells for cells, _ in self._sums)], ignore_index=True)
        sums = pd.concat([no_sums, *(sums for _, sums in self._sums)], ignore_index=True)
        predictors = None if cohort.predictors.empty else cohort.predictors
        self.source = TableSource(table, cohort.numbers, cells.astype("str"), sums, predictors)
        isolating = self.figures.index.isin(sums["figure"][isolating_sums(self.sources, self.k)])
        self.figures.loc[isolating & (self.figures["reason"] == ""), "reason"] = Reason.DIFFERENCE.value
        self.sums = pd.concat([_listed(own, own is self.source) for own in self.sources], ignore_index=True)

    @property
    def sources(self) -> list[TableSource]:
        """The held releases, and last this one."""
        return [*self.held, self.source]

    @cached_property
    def counts(self) -> Layer:
        """What the counts alone tell of small counts."""
        return self._count_layer(with_rates=False)

    @cached_property
    def counts_with_rates(self) -> Layer:
        """What the counts and the rates together tell of small counts."""
        if self.source.has_several_rows or (self.source.sums["result"] == "").all():
            return self.counts
        return self._count_layer(with_rates=True)

    @cached_property
    def results(self) -> list[Layer]:
        """What the figures tell of each family of results, and of each column that is averaged."""
        results = map(self._beside_adjusted_models, result_layers(self.sources, self.sums, self.k))
        return [*results, *total_layers(self.sources, self.sums, self.k)]

    def nothing(self) -> Shown:
        """A release that shows no figure."""
        return Shown(np.zeros(len(self.figures), dtype=bool), np.zeros(len(self.figures), dtype=bool))

    def known(self, shown: Shown) -> pd.DataFrame:
        """`sums`, with what the recipient knows of each once they have the release that `shown` describes."""
        own = self.source.sums
        figures = own["figure"].to_numpy()
        is_rate = (own["result"] != "").to_numpy()
        # That a rate has no bound says something only where its count is shown, and the release gives bounds.
        counted = shown.figures[self.figures["count"]] & shown.bounds.any()
        informed = ~is_rate | (shown.bounds | (counted & (self.figures["bound"] == "").to_numpy()))[figures]
        exact = shown.figures[figures]
        lower = np.where(informed, own["lower"], 0)
        upper = np.where(informed, own["upper"], np.inf)
        if self.rounding:
            is_rounded = exact & (self.figures["header"] == STUDENTS).to_numpy()[figures]
            least, most = self.rounding.bounds(self.rounding.round(self.figures["students"].to_numpy()[figures]))
            lower = np.where(is_rounded, least, lower)
            upper = np.where(is_rounded, most, upper)
            exact = exact & ~is_rounded
        known = self.sums.copy()
        known.loc[known["is_new"], "exact"] = exact
        known.loc[known["is_new"], ["lower", "upper"]] = np.column_stack([lower, upper])
        return known

    def _count_layer(self, *, with_rates: bool) -> Layer:
        layer = count_layer(self.sources, self.possible, self.sums, self.k, with_rates=with_rates)
        if self.rounding is None:
            return layer
        # A count that rounds to 0 has only three values at base 5, and needs no more than rounding gives it.
        least, most = self.rounding.bounds(self.rounding.round(layer.matrix @ layer.atoms))
        return replace(layer, demands=np.minimum(layer.demands, most - least + 1).astype(int))

    def _beside_adjusted_models(self, layer: Layer) -> Layer:
        """A model with a numeric predictor could leave alone though it tells that 6 of 40 failed.

        So a table's hidden rate is no reason to refuse it. The rows that keep each student's result open still are.
        """
        models = self.nothing()
        for own in self.models:
            # Without `by`, a model that is refused takes the whole release with it.
            if own.models[0].is_adjusted and not own.analysis.by:
                models.figures[own.figures] = True
        rates = replace(layer, demands=layer.demands * (layer.bounded & layer.of_rows(self.sums["is_new"])))
        if not (models.figures.any() and rates.demands.any()):
            return layer
        return replace(layer, demands=layer.demands * ~rates.narrowed(self.known(models), self.known(self.nothing())))

    def _add_models(self, analysis: Analysis) -> None:
        models = fit_models(self.cohort, analysis, self.k)
        places = []
        for model in models:
            places.append(self._next_figure())
            figure = {"header": MODEL, "reason": model.fault, "bound": "", "count": places[-1], "students": 0}
            self._add(analysis, pd.DataFrame([figure]), model.sums, places[-1])
        self.models.append(PlannedModels(analysis, models, places))

    def _add_table(self, layout: TableLayout) -> None:
        cells, truth = layout.true_table(self.cohort, self.possible[-1])
        rules = SensitivityRules(self.cohort, cells, self.k, self.rounding)
        columns = [
            rules.counts(),
            *(rules.rates(own) if own.result else rules.averages(own) for own in layout.measured),
        ]
        places = {}
        for column in columns:
            places[column.header] = self._next_figure() + np.arange(len(cells))
            figures = pd.DataFrame({"header": column.header, "reason": column.reasons, "bound": column.bounds})
            figures = figures.assign(count=places[STUDENTS], students=rules.sizes)
            # Nobody has a value in an empty cell, so its rates and means are no sums.
            kept = (rules.sizes > 0) | (column.header == STUDENTS)
            sums = [(own[kept], known[kept]) for own, known in column.sums]
            self._add(layout.analysis, figures, sums, places[column.header][kept])
        self.tables.append(PlannedTable(layout, cells, truth, places))

    def _next_figure(self) -> int:
        return sum(map(len, self._figures))

    def _add(
        self,
        analysis: Analysis,
        figures: pd.DataFrame,
        sums: list[tuple[pd.DataFrame, pd.DataFrame]],
        places: np.ndarray | int,
    ) -> None:
        self._figures.append(figures.assign(analysis=analysis.name).astype({"reason": "str", "bound": "str"}))
        for cells, known in sums:
            defaults = {name: value for name, value in SUM_DEFAULTS.items() if name not in known}
            self._sums.append((cells, known.assign(**defaults, analysis=analysis.name, figure=places)))


def _rounding(setting: str | int | None) -> Rounding | None:
    if setting is None:
        return None
    return PRESETS[setting] if isinstance(setting, str) else Rounding(base=setting)


def _listed(source: TableSource, is_new: bool) -> pd.DataFrame:
    """A source's sums as they are listed among those of all releases."""
    sums = source.sums.assign(analysis=f"{source.table.id} " + source.sums["analysis"], is_new=is_new)
    return sums.astype({"lower": float, "upper": float}).assign(figure=sums["figure"] if is_new else NO_FIGURE)


def _not_ruled_out(held: list[TableSource], possible: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """The `possible` students, without those who would be in a cell that a held table showed to be empty."""
    kept = np.ones(len(possible[-1]), dtype=bool)
    for source, invented in zip(held, possible, strict=False):
        is_count = (source.sums["result"] == "") & (source.sums["summed"] == "")
        membership = Membership.of(pd.concat([source.table.rows, invented]), source.cells[is_count])
        holding = membership.holds.sum(axis=0)[membership.types]
        real, imagined = np.split(holding, [len(source.table.rows)])
        kept &= np.isin(imagined, real) | invented.isna().all(axis=1).to_numpy()
    return [invented[kept] for invented in possible]


@contextmanager
def _explained(analysis: Analysis) -> Iterator[None]:
    try:
        yield
    except Unestimable as error:
        raise BadInput(f"release.analyses: {analysis.name}: {error}. Change that analysis.") from None
