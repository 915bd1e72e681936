import numpy as np
import pytest
from scipy import sparse

from campusgate.errors import CampusgateError
from campusgate.suppression import choosing, solver
from campusgate.suppression.auditing import audit
from campusgate.suppression.choosing import choose_hidden
from campusgate.suppression.figures import Figures
from campusgate.suppression.relations import additive_relations, elimination


def with_margins(cells):
    cells = np.asarray(cells)
    matrix = np.ones((1, 1))
    for size in cells.shape:
        matrix = np.kron(matrix, np.vstack([np.eye(size), np.ones(size)]))
    return matrix, cells.ravel()


def test_one_small_count_is_hidden_with_a_rectangle_and_no_margin():
    figures = Figures.of(*with_margins([[2, 30, 40], [20, 50, 60], [25, 35, 45]]))
    small = figures.small(10)
    assert audit(figures.matrix, *figures.known_bounds(small), small).worked_out.sum() == 1
    pattern = choose_hidden(figures, small)
    assert pattern.secondary.sum() == pattern.secondary.reshape(4, 4)[:3, :3].sum() == 3
    assert not audit(figures.matrix, *figures.known_bounds(pattern.hidden), small).narrowed.any()


def test_a_count_that_public_figures_give_away_is_reported():
    figures = Figures.of(*with_margins([2, 30]), public=[False, True, True])
    assert choose_hidden(figures, figures.small(10)).unprotected.tolist() == [True, False, False]


def sparse_table(shape=(6, 5, 3)):
    return Figures.of(*with_margins(np.random.default_rng(1).lognormal(2, 1.5, shape).astype(int)))


def test_a_table_has_a_relation_for_each_row_and_column():
    matrix = sparse.csr_array(with_margins(np.zeros((3, 4)))[0])
    relations = additive_relations(matrix)
    assert relations.shape[0] == (3 + 1) + (4 + 1)
    assert not (relations @ matrix).toarray().any()


def test_elimination_keeps_every_equation_and_drops_the_entries_that_repeat():
    matrix = sparse_table().matrix
    simplify = elimination(matrix)
    assert abs(np.linalg.det(simplify.toarray())) == pytest.approx(1)
    assert np.count_nonzero((simplify @ matrix).toarray()) == matrix.shape[1]


@pytest.mark.parametrize("effort", choosing.EFFORTS.values())
def test_the_search_of_a_large_table_protects_a_small_one_too(effort, monkeypatch):
    figures = sparse_table()
    small = figures.small(10)
    with monkeypatch.context() as patched:
        patched.setattr(choosing, "EFFORTS", {np.inf: effort})
        patched.setattr(solver, "LARGE", 0)
        pattern = choose_hidden(figures, small)
        assert not audit(figures.matrix, *figures.known_bounds(pattern.hidden), small).narrowed.any()
    assert not pattern.unprotected.any()
    assert not audit(figures.matrix, *figures.known_bounds(pattern.hidden), small).narrowed.any()


@pytest.mark.parametrize("seed", range(6))
def test_whatever_can_be_protected_beside_held_and_bounded_figures_is(seed):
    random = np.random.default_rng(seed)
    table = sparse_table((4, 3, 3))
    count = len(table.values)
    upper = np.where(random.random(count) < 0.2, table.values + random.integers(0, 5, count), np.inf)
    figures = Figures.of(table.matrix, table.atoms, public=random.random(count) < 0.1 * seed, upper=upper)
    small = figures.small(10)
    pattern = choose_hidden(figures, small)
    for hidden in (pattern.hidden, np.ones(count, dtype=bool)):
        assert (audit(figures.matrix, *figures.known_bounds(hidden), small).narrowed == pattern.unprotected).all()


def test_the_audit_does_not_take_the_solvers_word(monkeypatch):
    figures = sparse_table()
    small = figures.small(10)
    monkeypatch.setattr(solver.Programme, "minimise", lambda _, costs: np.where(costs < 0, 5.0, 1.0))
    with pytest.raises(CampusgateError, match="does not fit"):
        audit(figures.matrix, *figures.known_bounds(small), small)
