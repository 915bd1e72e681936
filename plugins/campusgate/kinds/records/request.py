"""What a spec and the policy ask of the search for a recoding."""

import pandas as pd

from campusgate.anonymity.identifying import BIRTH_HEADER, words
from campusgate.anonymity.recoding.hierarchy_builders import Dates
from campusgate.anonymity.recoding.lattice import Lattice, Node
from campusgate.anonymity.recoding.privacy_model import Demands
from campusgate.errors import BadInput
from campusgate.gates.context import ReleaseContext
from campusgate.kinds.records.options import RecordsOptions
from campusgate.kinds.records.roster import Hierarchies, Roster, find_outcomes
from campusgate.warehouse import sql

ANALYSED = 10.0  # Detail in a column that a declared analysis reads is worth this many times another's.
TWINS = ["gender", "sex"]  # A policy that names either means both.


def lattice_for(context: ReleaseContext, roster: Roster, hierarchies: Hierarchies, sensitive: pd.DataFrame) -> Lattice:
    """The lattice of the roster's rows. `sensitive` holds its sensitive columns as they will leave."""
    options = context.options(RecordsOptions)
    equity = list(context.policy.equity)
    if any(sql.find_column(twin, equity) for twin in TWINS):
        equity += TWINS
    analysed = [column for analysis in options.analyses for column in analysis.columns]

    def listed_among(wanted: list[str]) -> list[str]:
        return [name for name in options.quasi_identifiers if sql.find_column(name, wanted)]

    return Lattice(
        roster.quasi_identifiers,
        hierarchies.quasi_identifiers,
        Demands(
            k=context.limits.k,
            diversity=options.diversity,
            closeness=options.closeness,
            max_suppressed=options.max_suppressed,
            max_group_suppressed=options.max_group_suppressed,
        ),
        sensitive=sensitive,
        equity=roster.equity,
        students=roster.students,
        linked=options.link_rows,
        outcomes=find_outcomes(context, roster),
        equity_columns=listed_among(equity),
        exact=listed_among(options.exact),
        importance=dict.fromkeys(listed_among(analysed), ANALYSED),
    )


def floor_for(options: RecordsOptions, hierarchies: Hierarchies) -> Node:
    """The lowest level of each quasi-identifier. A date of birth never leaves whole, however many students share it."""
    floor = []
    for name in hierarchies.quasi_identifiers:
        is_birth_date = isinstance(hierarchies.builders.get(name), Dates) and bool(BIRTH_HEADER.search(words(name)))
        if is_birth_date and sql.find_column(name, options.exact):
            raise BadInput(
                f"release.exact: {name} is a date of birth, which never leaves whole. Remove it from `exact`."
            )
        floor.append(int(is_birth_date))
    return tuple(floor)
