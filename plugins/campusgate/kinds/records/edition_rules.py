"""What an edition of records must meet by itself, whichever of its rows are brought up to date."""

from dataclasses import replace

import pandas as pd

from campusgate.anonymity.differencing.changes import Unsafe
from campusgate.anonymity.differencing.released_table import ReleasedTable
from campusgate.anonymity.groups import outcome_of
from campusgate.anonymity.recoding.lattice import Lattice
from campusgate.anonymity.recoding.privacy_model import Demands
from campusgate.config.hierarchy import Hierarchy
from campusgate.gates.context import ReleaseContext
from campusgate.gates.shared.named_groups import read_labels
from campusgate.gates.shared.outcome_readings import is_declared
from campusgate.kinds.records.options import RecordsOptions


def unsafe_rows(context: ReleaseContext, demands: Demands, table: ReleasedTable, people: pd.Series) -> Unsafe:
    """A test of any choice of the rows of `table`, under the labels that they have there."""
    options = context.options(RecordsOptions)
    rows = table.rows
    outcomes = {}
    for name, reading in read_labels(context, table).items():
        outcome = outcome_of(rows[name], reading, declared=is_declared(context, name))
        if outcome.declared and name in options.quasi_identifiers:
            outcome = replace(outcome, must_vary=rows[name].isin(reading.original_labels(rows[name])).to_numpy())
        outcomes[name] = outcome
    one_level_each: dict[str, Hierarchy] = {
        name: {label: (label,) for label in [*rows[name].dropna().unique(), None]} for name in options.quasi_identifiers
    }
    lattice = Lattice(
        rows,
        one_level_each,
        demands,
        sensitive=rows[options.sensitive],
        students=people,
        linked=options.link_rows,
        outcomes=outcomes,
    )
    classes = lattice.classes(lattice.top)
    return lambda sent: sent & ~lattice.settle(classes, sent, lattice.top)
