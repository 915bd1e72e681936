"""`kind: statistics`: the spec's tables and models, with as few figures hidden as protect the students."""

import logging

from campusgate.disclosure import CROSSWALK, DisclosedTable, Disclosure, Form
from campusgate.gates.candidate import CODE
from campusgate.gates.context import ReleaseContext
from campusgate.gates.shared.aggregates import AggregatesEvidence, AggregatesLayout
from campusgate.kinds.statistics import notes, plans
from campusgate.kinds.statistics.outputs import outgoing_tables
from campusgate.kinds.statistics.plan import Plan, Shown
from campusgate.kinds.statistics.protection import protect
from campusgate.releases.building.drafts import Draft

log = logging.getLogger(__name__)


def build(context: ReleaseContext) -> Draft:
    """The draft of a statistics release, fitted to what its recipient already holds."""
    plan = Plan(context)
    plans.keep(context, plan)
    log.info("Choosing the figures to hide")
    shown, reasons = protect(plan)
    tables = outgoing_tables(plan, shown)
    return Draft(
        summary=notes.summary(plan, shown),
        tables={analysis.name: tables[analysis.name] for analysis in context.spec.release.analyses},
        meanings=notes.meanings(plan),
        # No code leaves. The crosswalk only says whose data the figures rest on.
        crosswalk=plan.cohort.keys[["student_id"]].drop_duplicates().assign(**{CODE: ""}),
        disclosure=_disclosure(context),
        evidence=_evidence(plan, shown),
        notes=notes.notes(plan, shown),
        details=notes.details(plan, tables, reasons),
    )


def _disclosure(context: ReleaseContext) -> Disclosure:
    shows = [
        DisclosedTable(
            name=analysis.name,
            quasi_identifiers=analysis.by,
            outcomes=analysis.measured,
            classes_are_known=True,
            generalisations=None,
        )
        for analysis in context.spec.release.analyses
    ]
    return Disclosure(
        form=Form.AGGREGATES, students=CROSSWALK, shows=shows, privacy_cost=None, read_later=AggregatesEvidence.paths()
    )


def _evidence(plan: Plan, shown: Shown) -> AggregatesEvidence:
    known = plan.known(shown)
    told = known.loc[known["is_new"], ["exact", "lower", "upper"]].reset_index(drop=True)
    cohort = plan.cohort
    return AggregatesEvidence(
        layout=AggregatesLayout(outcomes=cohort.outcomes),
        keys=cohort.keys,
        labels=cohort.labels,
        numbers=cohort.numbers if len(cohort.numbers.columns) else None,
        predictors=plan.source.predictors,
        cells=plan.source.cells,
        sums=plan.source.sums.drop(columns="figure").assign(**told),
    )
