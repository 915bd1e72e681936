"""The reader who wants a small count, and does not know who is in which cell."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from campusgate.anonymity.differencing.released_table import subjects
from campusgate.kinds.statistics.membership import Membership, find_atoms
from campusgate.kinds.statistics.reader.differences import find_remainders, without_repeats
from campusgate.kinds.statistics.reader.layer import Layer
from campusgate.kinds.statistics.source import TableSource
from campusgate.suppression.figures import LEAST_VALUES
from campusgate.suppression.results import NOT_EXACTLY


def count_layer(
    sources: Sequence[TableSource], possible: Sequence[pd.DataFrame], sums: pd.DataFrame, k: int, *, with_rates: bool
) -> Layer:
    """Every count of students in `sources`, whose `sums` are listed in turn. The last source is the candidate.

    `possible` has the labels of the empty atoms. A rate tells two more counts, which are included `with_rates`. An
    atom is the students who lie in all the same cells, so a student with several rows is counted soundly.
    """
    students = subjects([source.table for source in sources])
    real = max(own.max() for own in students) + 1
    size = real + len(possible[0])
    parts = []
    chosen = []
    for source, own, invented in zip(sources, students, possible, strict=True):
        is_count = source.sums["summed"] == ""
        # Where students have several rows, a rate is a mean of their own shares, and counts nobody.
        if source.has_several_rows or (source is sources[-1] and not with_rates):
            is_count &= source.sums["result"] == ""
        labels = pd.concat([source.table.rows, invented], ignore_index=True)
        parts.append((Membership.of(labels, source.cells[is_count]), np.append(own, np.arange(real, size))))
        chosen.append(is_count.to_numpy())
    places = np.flatnonzero(np.concatenate(chosen))
    matrix, atoms = find_atoms(parts, size)
    sizes = np.bincount(atoms[:real], minlength=matrix.shape[1])

    values = matrix @ sizes
    counts = np.flatnonzero(sums["result"].to_numpy()[places] == "")
    demands = np.zeros(len(places), dtype=int)
    demands[counts] = LEAST_VALUES * ((values[counts] > 0) & (values[counts] < k))
    own_sums = sums.iloc[places[counts]]
    remainders = find_remainders(matrix[counts], sizes, own_sums, k)
    is_new = own_sums["is_new"].to_numpy()
    across = is_new[remainders.cells] != is_new[remainders.others]
    # If only a few were corrected, the reader may know by how much. A new cell would then give the hidden one away.
    if sizes[np.unique(remainders.atoms[across].indices)].sum() < k:
        changed = np.append(remainders.cells[across], remainders.others[across])
        changed = counts[changed[is_new[changed]]]
        demands[changed] = np.maximum(demands[changed], NOT_EXACTLY)
    return Layer.of(matrix, sizes, places, demands).adding(without_repeats(remainders.atoms), demands=LEAST_VALUES)
