"""Finds the ways in which tables can be totalled alike, from the students whom their groups share.

A block is a set of groups from each table. Subtracting within a block leaves little only if its groups hold much the
same students, so blocks are grown by joining each to the one with which it shares most (Borůvka's algorithm).
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from campusgate.anonymity.differencing.association import components, crosstab
from campusgate.anonymity.differencing.released_table import ReleasedTable


def block_levels(tables: Sequence[ReleasedTable], students: np.ndarray, k: int) -> list[np.ndarray]:
    """Each row's block, at each level from the finest to one block of everything.

    `students` and each level have an entry for every row of each table in turn.
    """
    offsets = np.cumsum([0, *(table.groups.max() + 1 for table in tables[:-1])])
    groups = np.concatenate([table.groups + offset for table, offset in zip(tables, offsets, strict=True)])
    block_of_group = _twins(groups, students, offsets[-1]) if len(tables) > 2 else np.arange(groups.max() + 1)
    is_first = ~pd.Index(block_of_group).duplicated()[groups]
    levels = []
    while (joined := _join_nearest(block_of_group[groups[is_first]], students[is_first], k)) is not None:
        block_of_group = joined[block_of_group]
        levels.append(block_of_group[groups])
    if not levels or block_of_group.any():
        levels.append(np.zeros_like(groups))
    return levels


def _twins(groups: np.ndarray, students: np.ndarray, first_new: int) -> np.ndarray:
    """A number for each group, which earlier groups share if they have the very same students, as a feed's often do."""
    members = np.zeros(groups.max() + 1, dtype=np.uint64)
    np.add.at(members, groups, pd.util.hash_array(students + 1))
    members[first_new:] += np.uint64(1)
    return pd.factorize(members)[0]


def _join_nearest(blocks: np.ndarray, students: np.ndarray, k: int) -> np.ndarray | None:
    """What each block becomes at the next level, or None if no two blocks share a student."""
    size = blocks.max() + 1
    students, blocks = np.divmod(pd.unique(students * size + blocks), size)
    if np.bincount(students).max() == 1:
        return None
    starts, ends, common = _students_in_common(blocks, students)
    sizes = np.bincount(blocks)
    # A few students who moved must not tie two blocks together before each is whole.
    strong = (common >= k) | (2 * common > np.minimum(sizes[starts], sizes[ends]))
    if strong.any():
        starts, ends, common = starts[strong], ends[strong], common[strong]
    order = np.lexsort((ends, -common))
    nearest = order[np.unique(starts[order], return_index=True)[1]]
    return components(starts[nearest], ends[nearest], size)


def _students_in_common(blocks: np.ndarray, students: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each two different blocks that share students, in both orders, and how many they share."""
    holds = crosstab(blocks, students)
    shared = (holds @ holds.T).tocoo()
    differ = shared.row != shared.col
    return shared.row[differ], shared.col[differ], shared.data[differ]
