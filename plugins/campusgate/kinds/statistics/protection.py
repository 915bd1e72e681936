"""Chooses what a release shows: models first, then counts, then rates and means.

Hiding a figure never tells a reader more, so what one step has protected stays protected through the later ones.
"""

from dataclasses import replace

import numpy as np

from campusgate.analyses.tables import STUDENTS
from campusgate.kinds.statistics.plan import MODEL, NO_FIGURE, Plan, Shown
from campusgate.kinds.statistics.reader.layer import NO_SUM, Layer
from campusgate.kinds.statistics.sensitivity import Reason
from campusgate.suppression.choosing import choose_hidden
from campusgate.suppression.figures import LEAST_VALUES, Figures
from campusgate.suppression.results import NOT_EXACTLY


def protect(plan: Plan) -> tuple[Shown, np.ndarray]:
    """What may be shown, and for each figure the reason why it is hidden, or ""."""
    return _Protection(plan).run()


class _Protection:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.reasons = plan.figures["reason"].to_numpy(object).copy()
        self.is_model = (plan.figures["header"] == MODEL).to_numpy()
        self.is_count = (plan.figures["header"] == STUDENTS).to_numpy()
        self.gives_bounds = True

    def run(self) -> tuple[Shown, np.ndarray]:
        plan = self.plan
        self._admit_models()
        self._hide_further(plan.counts, fixed=self.is_model)
        before_results = self.reasons.copy()
        if not self._protect_results() and self._shown().bounds.any():
            # A bound can give away which way an earlier figure has moved.
            self.reasons = before_results
            self.gives_bounds = False
            self._protect_results()
        return self._shown(), self.reasons

    def _protect_results(self) -> bool:
        plan = self.plan
        protected = [self._hide_further(layer, fixed=self.is_model) for layer in plan.results]
        if plan.counts_with_rates is not plan.counts:
            narrowed = plan.counts_with_rates.narrowed(plan.known(self._shown()), plan.known(plan.nothing()))
            layer = replace(plan.counts_with_rates, demands=plan.counts_with_rates.demands * narrowed)
            # Rates give way first. Only under rounding can it take more counts too.
            keeping_counts = self._hide_further(layer, fixed=self.is_model | self.is_count)
            protected.append(keeping_counts or self._hide_further(layer, fixed=self.is_model))
        return all(protected)

    def _shown(self) -> Shown:
        figures = self.plan.figures
        has_count = (self.reasons == "")[figures["count"]]
        self.reasons[~has_count & (self.reasons == "")] = Reason.COUNT_HIDDEN
        return Shown(self.reasons == "", (figures["bound"] != "").to_numpy() & has_count & self.gives_bounds)

    def _admit_models(self) -> None:
        """A model is shown whole or not at all. Each must be safe beside the held releases and those before it."""
        plan = self.plan
        nothing = plan.nothing()
        before = plan.known(nothing)

        def is_safe(models: np.ndarray) -> bool:
            known = plan.known(replace(nothing, figures=models))
            return not any(layer.narrowed(known, before).any() for layer in [plan.counts_with_rates, *plan.results])

        wanted = self.is_model & (self.reasons == "")
        if not wanted.any() or is_safe(wanted):
            return
        for place in np.flatnonzero(wanted):
            if not is_safe(self.is_model & (self.reasons == "") & (np.arange(len(wanted)) <= place)):
                self.reasons[place] = Reason.DIFFERENCE

    def _hide_further(self, layer: Layer, fixed: np.ndarray) -> bool:
        """Hide figures, other than the `fixed` ones, until the layer's demands are met. Says whether all could be."""
        plan = self.plan
        figure_of_row = np.where(layer.sums == NO_SUM, NO_FIGURE, plan.sums["figure"].to_numpy()[layer.sums])
        is_own = figure_of_row != NO_FIGURE
        is_open = is_own & ~fixed[figure_of_row]
        demands = layer.demands.copy()
        if plan.rounding:
            # What rounding leaves wide enough needs nothing more.
            demands *= layer.narrowed(plan.known(self._shown()), plan.known(plan.nothing()))
        self._hide(figure_of_row[is_open & (demands > 0)], Reason.DIFFERENCE, Reason.FEW_STUDENTS)

        # What the held releases have narrowed already is kept as wide as it is.
        unprotected = np.zeros(len(demands), dtype=bool)
        for demand in range(LEAST_VALUES, NOT_EXACTLY - 1, -1):
            if not (demands == demand).any():
                continue
            shown = self._shown()
            figures = self._problem(layer, shown, is_open)
            withheld = ~(is_open & shown.figures[figure_of_row]) & (figures.lower < figures.upper)
            pattern = choose_hidden(figures, demands == demand, withheld=withheld, least_values=demand)
            self._hide(figure_of_row[pattern.hidden & is_open], Reason.SECONDARY)
            demands[pattern.unprotected] = demand - 1
            unprotected |= pattern.unprotected
        if not unprotected.any():
            return True
        layer = replace(layer, demands=layer.demands * unprotected)
        return not layer.narrowed(plan.known(self._shown()), plan.known(plan.nothing())).any()

    def _problem(self, layer: Layer, shown: Shown, is_open: np.ndarray) -> Figures:
        """The figures as the reader would know them if every one that is still open were hidden."""
        known = self.plan.known(shown)
        is_undecided = np.zeros(len(known), dtype=bool)
        is_undecided[layer.sums[is_open]] = True
        known.loc[is_undecided, "exact"] = False
        is_rounded = is_undecided & self.is_count[known["figure"]]
        known.loc[is_rounded, ["lower", "upper"]] = self.plan.sums.loc[is_rounded, ["lower", "upper"]]
        return layer.figures(known)

    def _hide(self, figures: np.ndarray, reason: Reason, if_small: Reason | None = None) -> None:
        figures = figures[self.reasons[figures] == ""]
        is_small = self.plan.figures["students"].to_numpy()[figures] < self.plan.k
        self.reasons[figures] = np.where(is_small, if_small or reason, reason)
