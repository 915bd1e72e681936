"""Which sums add up to which, found from their atoms alone: a row's total and its cells, a subtotal and its members."""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

import numpy as np
from scipy import sparse

Atoms = frozenset[int]


def additive_relations(sums: sparse.csr_array) -> sparse.csr_array:
    """A row for each way in which one of `sums` is made of the next smaller ones: -1 for it, and 1 for each part."""
    atoms = _atoms_of(sums)
    inside = _probably_inside(sums)
    directly_inside = sparse.csr_array(inside > (inside @ inside))
    relations = []
    for total, (parts, largest) in enumerate(zip(_lists(inside, atoms), _lists(directly_inside, atoms), strict=True)):
        while largest:
            chosen, is_whole = _disjoint_parts(atoms[total], chain(largest, parts), atoms)
            if is_whole:
                relations.append([total, *chosen])
            largest = [part for part in largest[1:] if part not in chosen]
    return -_first_less_the_rest(relations, len(atoms))


def elimination(sums: sparse.csr_array) -> sparse.csr_array:
    """An invertible matrix that takes from each of `sums` the smaller sums inside it.

    Equations that are multiplied by it say the same with about a fifth of the entries, and are solved far faster.
    """
    atoms = _atoms_of(sums)
    inside = _lists(_probably_inside(sums), atoms)
    rows = [[total, *_disjoint_parts(atoms[total], parts, atoms)[0]] for total, parts in enumerate(inside)]
    return _first_less_the_rest(rows, len(atoms))


def _atoms_of(sums: sparse.csr_array) -> list[Atoms]:
    atoms = sums.indices.tolist()
    return [frozenset(atoms[start:end]) for start, end in pairwise(sums.indptr.tolist())]


def _probably_inside(sums: sparse.csr_array) -> sparse.csr_array:
    """For each sum, the smaller ones whose first, middle and last atoms it has. Of equals, the earlier counts."""
    sizes = np.diff(sums.indptr)
    filled = np.flatnonzero(sizes)
    entries = sums.indptr[filled, None] + (sizes[filled, None] - 1) * np.arange(3) // 2
    samples = sparse.csr_array((np.ones(entries.size), (filled.repeat(3), sums.indices[entries.ravel()])), sums.shape)
    shared = sparse.coo_array((sums != 0) @ samples.T)
    order = np.argsort(np.argsort(sizes, kind="stable"))
    kept = (shared.data == 3) & (order[shared.col] < order[shared.row])
    return sparse.csr_array((np.ones(kept.sum(), dtype=bool), (shared.row[kept], shared.col[kept])), shared.shape)


def _lists(inside: sparse.csr_array, atoms: list[Atoms]) -> Iterator[list[int]]:
    """The sums that each row of `inside` marks, the largest first."""
    sizes = np.array([len(own) for own in atoms], dtype=int)
    rows, parts = inside.nonzero()
    ordered = parts[np.lexsort((-sizes[parts], rows))].tolist()
    return (ordered[start:end] for start, end in pairwise(np.searchsorted(rows, np.arange(len(atoms) + 1)).tolist()))


def _disjoint_parts(total: Atoms, candidates: Iterable[int], atoms: list[Atoms]) -> tuple[list[int], bool]:
    """Each of the candidates that fits into what the earlier ones leave of the total, and whether they fill it."""
    left = set(total)
    chosen = []
    for part in candidates:
        if atoms[part] <= left:
            left -= atoms[part]
            chosen.append(part)
            if not left:
                break
    return chosen, not left


def _first_less_the_rest(rows: list[list[int]], columns: int) -> sparse.csr_array:
    starts = np.cumsum([0, *map(len, rows)])
    weights = np.full(starts[-1], -1.0)
    weights[starts[:-1]] = 1
    return sparse.csr_array((weights, np.fromiter(chain(*rows), int), starts), shape=(len(rows), columns))
