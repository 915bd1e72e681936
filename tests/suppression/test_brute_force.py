"""The chooser and the audit, against a reader who tries every table of whole numbers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from campusgate.errors import BadInput
from campusgate.suppression.auditing import Inconsistent, audit
from campusgate.suppression.choosing import choose_hidden
from campusgate.suppression.figures import Figures
from campusgate.suppression.rounding import HESA, choose_hidden_when_rounded
from campusgate.suppression.tables import cross_tabulate
from tests.suppression.test_choosing import sparse_table, with_margins

K = 5
COUNTS = st.sampled_from([0, 0, 1, 1, 2, 4, 5, 6])
MOST = 12  # students in an atom of the tables that are tried
examples = settings(max_examples=20, deadline=None, derandomize=True)


def counts(size):
    return st.lists(COUNTS, min_size=size, max_size=size)


def possible_values(matrix, lower, upper, most=MOST):
    """The values that each figure takes over all tables that fit, built up one atom at a time."""
    sums = np.zeros((1, len(matrix)), dtype=np.int16)
    for atom, column in enumerate(matrix.T.astype(np.int16)):
        sums = (sums[:, None] + np.arange(most + 1, dtype=np.int16)[:, None] * column).reshape(-1, len(matrix))
        finished = ~matrix[:, atom + 1 :].any(axis=1)
        sums = sums[(sums <= upper).all(axis=1) & (sums >= lower)[:, finished].all(axis=1)]
    return [set(np.unique(column).tolist()) for column in sums.T]


def near_the_truth(figures, hidden):
    """Bounds that keep the search small. They only take values away, so a pattern that passes is safe without them."""
    lower, upper = figures.known_bounds(hidden)
    return np.maximum(lower, figures.values - 3), np.minimum(upper, figures.values + 6)


def check_protection(matrix, atoms, public=None):
    figures = Figures.of(matrix, atoms, public=public)
    small = figures.small(K)
    pattern = choose_hidden(figures, small)
    left = possible_values(matrix, *near_the_truth(figures, pattern.hidden))
    assert all(len(left[at]) >= 4 for at in np.flatnonzero(small & ~pattern.unprotected))
    assert (audit(figures.matrix, *figures.known_bounds(pattern.hidden), small).narrowed == pattern.unprotected).all()
    everything = np.ones_like(small)
    assert (audit(figures.matrix, *figures.known_bounds(everything), small).narrowed == pattern.unprotected).all()
    assert public is None or not (pattern.secondary & public).any()
    return pattern


@examples
@given(counts(6))
def test_tables_with_empty_cells_and_single_students(atoms):
    assert not check_protection(*with_margins(np.reshape(atoms, (2, 3)))).unprotected.any()


@examples
@given(counts(8))
def test_two_linked_tables_that_share_a_margin(atoms):
    matrix, _ = with_margins(np.zeros((2, 2, 2)))
    _, second, third = np.indices((3, 3, 3)).reshape(3, -1)
    assert not check_protection(matrix[(second == 2) | (third == 2)], atoms).unprotected.any()


@examples
@given(counts(4), counts(2))
def test_a_later_edition_is_fitted_to_the_one_that_is_out(first, joiners):
    matrix, _ = with_margins(np.zeros((2, 2)))
    earlier = check_protection(matrix, first)
    both = np.block([[matrix, 0 * matrix[:, :2]], [matrix, matrix[:, :2]]])
    public = np.append(~earlier.hidden, np.zeros(9, dtype=bool))
    assert not check_protection(both, first + joiners, public).unprotected[:9].any()


@examples
@given(counts(3), counts(3))
def test_those_who_passed_and_those_who_did_not_in_groups_of_known_size(passed, failed):
    matrix, atoms = with_margins(np.column_stack([passed, failed]))
    check_protection(matrix, atoms, public=np.arange(12) % 3 == 2)


@examples
@given(counts(6), st.lists(st.booleans(), min_size=11, max_size=11))
def test_the_audit_finds_the_true_range_of_any_pattern(atoms, hidden):
    matrix, atoms = with_margins(np.reshape(atoms, (2, 3)))
    hidden = np.array([*hidden, False])
    lower, upper = Figures.of(matrix, atoms).known_bounds(hidden)
    left = possible_values(matrix, lower, np.minimum(upper, atoms.sum()), most=atoms.sum())
    ranges = audit(matrix, lower, upper, hidden, full_ranges=True)
    quick = audit(matrix, lower, upper, hidden)
    for at in np.flatnonzero(hidden):
        assert (ranges.low[at], ranges.high[at]) == (min(left[at]), max(left[at]))
        assert quick.narrowed[at] == (len(left[at]) < 4)


@examples
@given(st.lists(st.integers(0, 12), min_size=4, max_size=4))
def test_rounded_tables(atoms):
    matrix, atoms = with_margins(np.reshape(atoms, (2, 2)))
    figures = Figures.of(matrix, atoms)
    lower, upper = HESA.bands(figures.values)
    hidden = choose_hidden_when_rounded(figures, figures.small(10), lower, upper).hidden
    lower = np.where(hidden, figures.lower, np.maximum(lower, figures.lower))
    left = possible_values(matrix, lower, np.where(hidden, 99, upper), most=16)
    assert all(len(left[at]) >= 4 for at in np.flatnonzero(figures.small(10)))


def test_hesa_rounds_halves_up():
    assert HESA.round([2.4, 2.5, 7, 7.5, 12.5, 13]).tolist() == [0, 5, 5, 10, 15, 15]


def test_figures_that_contradict_each_other_are_refused():
    shown = np.array([3.0, 4, 8])
    with pytest.raises(Inconsistent):
        audit(with_margins([0, 0])[0], shown, shown, np.zeros(3, dtype=bool))


def test_a_count_with_no_total_over_it_has_no_upper_end():
    ranges = audit(np.eye(1), np.ones(1), np.full(1, np.inf), np.ones(1, dtype=bool), full_ranges=True)
    assert (ranges.low[0], ranges.high[0]) == (1, np.inf)


def test_a_table_past_the_limit_is_refused_before_it_is_built():
    rows = pd.DataFrame({name: list(map(str, range(1000))) for name in "abcd"})
    with pytest.raises(BadInput, match="at most"):
        cross_tabulate(rows, [[name] for name in "abcd"])


def test_a_sparse_table_of_three_dimensions_passes_the_audit_and_repeats():
    figures = sparse_table()
    small = figures.small(10)
    hidden = choose_hidden(figures, small).hidden
    assert (hidden == choose_hidden(figures, small).hidden).all()
    assert not audit(figures.matrix, *figures.known_bounds(hidden), small).narrowed.any()
