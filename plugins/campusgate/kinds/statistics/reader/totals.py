"""The reader who wants a student's number from the means, and knows exactly who is in which cell.

A mean tells its cell's total. A total can be worked out if it is a combination of those that are told, which is a
question of rank, or if the others leave it no room above the least value that anyone has. So the true totals do not
matter: each atom is given ample room, or none if all of its students have that least value.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from campusgate.anonymity.groups import combined, distinct
from campusgate.kinds.statistics.membership import Membership, find_atoms
from campusgate.kinds.statistics.reader.differences import find_remainders, without_repeats
from campusgate.kinds.statistics.reader.facts import Facts, line_up
from campusgate.kinds.statistics.reader.layer import Layer
from campusgate.kinds.statistics.reader.results import with_several_rows
from campusgate.kinds.statistics.source import TableSource
from campusgate.suppression.results import NOT_EXACTLY

AMPLE = 100
HAS_VALUE = " has a value"
SAME = 0.9  # of the facts that two columns of different names share, for them to be one column


def total_layers(sources: Sequence[TableSource], sums: pd.DataFrame, k: int) -> Iterator[Layer]:
    """A layer for each column that the last of `sources` averages. `sums` lists those of each source in turn."""
    columns = {(place, str(name)): own for place, source in enumerate(sources) for name, own in source.numbers.items()}
    for facts in line_up(sources, columns):
        done = set()
        for column, values in facts.values.items():
            if column[0] == len(sources) - 1 and column not in done:
                same = [other for other, own in facts.values.items() if other[1] == column[1] or _agree(values, own)]
                done.update(same)
                yield _layer(sources, sums, facts.only(same), k)


def _agree(first: pd.Series, second: pd.Series) -> bool:
    shared = first.notna() & second.notna()
    return bool(shared.any() and (first[shared] == second[shared]).mean() >= SAME)


def _numbers(sources: Sequence[TableSource], facts: Facts, place: int, name: str) -> np.ndarray:
    """Each row's number. Bands tell a small group's total nearly, so they are taken for today's exact numbers."""
    own = sources[place].numbers[name].to_numpy()
    if name not in sources[place].banded:
        return own
    latest = facts.values[max(facts.values)].to_numpy()[facts.of_rows[place]]
    return np.where(np.isnan(own) | np.isnan(latest), own, latest)


def _layer(sources: Sequence[TableSource], sums: pd.DataFrame, facts: Facts, k: int) -> Layer:
    # A number that was corrected is one unknown before, and another after.
    told = [(facts.of_rows[place], _numbers(sources, facts, place, name)) for place, name in facts.values]
    fact_of_row = np.concatenate([of_rows for of_rows, _ in told])
    numbers = np.concatenate([own for _, own in told])
    unknowns = combined(fact_of_row, pd.factorize(numbers)[0] + 1)
    firsts = np.unique(unknowns, return_index=True)[1]

    parts = []
    places = []
    ends = np.cumsum([len(of_rows) for of_rows, _ in told])[:-1]
    for (place, name), own in zip(facts.values, np.split(unknowns, ends), strict=True):
        source = sources[place]
        chosen = np.flatnonzero(source.sums["summed"] == name)
        labels = source.table.rows.assign(**{HAS_VALUE: source.numbers[name].notna()})
        parts.append((Membership.of(labels, source.cells.iloc[chosen].assign(**{HAS_VALUE: True})), own))
        places.append(chosen + sum(len(earlier.sums) for earlier in sources[:place]))
    own_sums = sums.iloc[np.concatenate(places)]
    several = with_several_rows(facts)[fact_of_row[firsts]]
    groups, atoms = find_atoms(parts, len(firsts), several.astype(int))
    people = distinct(atoms, facts.students[fact_of_row[firsts]])
    room = AMPLE * (np.bincount(atoms, numbers[firsts] > np.nanmin(numbers, initial=np.inf)) > 0)

    demands = NOT_EXACTLY * (own_sums["sensitive"].to_numpy() & (np.diff(groups.indptr) > 0))
    layer = Layer.of(groups, room, np.concatenate(places), demands)
    if several.any():
        weighed_less = sparse.csr_array(groups @ sparse.diags_array((np.bincount(atoms, several) > 0).astype(float)))
        weighed_less.eliminate_zeros()
        has_part = np.diff(weighed_less.indptr) > 0
        layer = layer.adding(weighed_less[has_part], sums=np.concatenate(places)[has_part])
    if any(sources[place].has_several_rows for place in facts.of_rows) or own_sums["analysis"].nunique() > 1:
        is_counted = groups.sum(axis=0) > 0
        few = sparse.eye_array(len(people), format="csr")[(people < k) & is_counted]
        rows = sparse.vstack([find_remainders(groups, people, own_sums, k).atoms, few])
        layer = layer.adding(without_repeats(sparse.csr_array(rows)), demands=NOT_EXACTLY)
    return layer
