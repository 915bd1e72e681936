"""Counts by a result, such as those who passed in each programme. They must not tell what a whole group got."""

import numpy as np

from campusgate.suppression.choosing import choose_hidden
from campusgate.suppression.figures import LEAST_VALUES, Figures, Mask, Numbers
from campusgate.suppression.tables import CrossTable

MOST_VALUES = 20  # of a column that is compared value by value
NOT_EXACTLY = 2  # candidate values, for a sum that only must not be worked out


def is_lopsided(counts: Numbers, groups: Numbers, k: int) -> Mask:
    """Which counts of a result are under k, even 0, or are all but fewer than k of their `groups`."""
    return (groups > 0) & ((counts < k) | (groups - counts < k))


def room_for(groups: Numbers) -> np.ndarray:
    """The candidate values that a count of results must keep, in groups of these sizes."""
    return np.select([groups >= LEAST_VALUES, groups > 0], [LEAST_VALUES, NOT_EXACTLY], 0)


def lopsided_cells(table: CrossTable, k: int) -> Mask:
    """The sensitive counts by a result. One that another result settles, as withdrawing does passing, is not."""
    counts = table.counts
    is_possible = ~table.known_empty()
    found = np.zeros(len(counts), dtype=bool)
    for axis in table.result_axes:
        groups = table.totals_over([axis])
        is_named = (groups != np.arange(len(groups))) & is_possible
        has_others = np.bincount(groups, is_named)[groups] > 1
        found |= is_named & has_others & is_lopsided(counts, counts[groups], k)
    return found


def hide_from_acquaintances(table: CrossTable, lopsided: Mask, hidden: Mask) -> Mask:
    """`hidden`, and the further cells that protect the `lopsided` from a reader who knows each group's size."""
    groups = table.totals_over(table.result_axes)
    is_group = groups == np.arange(len(groups))
    figures = Figures.of(table.matrix, table.atoms, public=is_group | table.known_empty(), lower=np.zeros(len(groups)))
    room = room_for(table.counts[groups]) * lopsided
    for values in (LEAST_VALUES, NOT_EXACTLY):
        pattern = choose_hidden(figures, room == values, withheld=hidden & ~is_group, least_values=values)
        hidden = hidden | pattern.hidden
    return hidden
