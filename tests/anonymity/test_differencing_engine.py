"""The differencing engine on tables, with no release round it."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from campusgate.anonymity.differencing.audit import determined, newly_determined
from campusgate.anonymity.differencing.comparison import DifferencingAttack, TableComparison, rows_to_keep
from campusgate.anonymity.differencing.equations import Counts
from campusgate.anonymity.differencing.matching import PriorTables, find_strangers
from campusgate.anonymity.differencing.released_table import ReleasedTable
from campusgate.anonymity.recoding.editions import rows_in
from tests.releases.test_differencing_property import College, K, Reader


def table(id, rows, known, outcome):
    rows = rows.reset_index(drop=True)
    return ReleasedTable(
        id=id,
        rows=rows[[*known, outcome]].astype("str"),
        keys=rows[[name for name in ("student_id", "term") if name in rows]],
        students=rows["student_id"],
        codes=id + rows.index.to_series().astype("str"),
        outcomes=[outcome],
        quasi_identifiers=known,
    )


def attacks(new, *earlier, k=10):
    return {clash.how for clash in TableComparison(new, PriorTables(earlier), k).clashes()}


@pytest.fixture
def students():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"student_id": [f"s{n}" for n in range(900)], "town": random.choice(list("ABC"), 900)})
    rows["final_result"] = random.choice(["Pass", "Distinction", "Fail", "Withdrawn"], 900)
    return rows.assign(passed=rows["final_result"].isin(["Pass", "Distinction"]).astype(int))


@pytest.mark.parametrize("seed", range(25))
def test_the_audit_agrees_with_trying_every_assignment(seed):
    """Groups overlap within a table, as margins do, and one table confuses two values."""
    random = np.random.default_rng(seed)
    values = random.choice(3, 7, p=[0.5, 0.3, 0.2])
    members = [random.random((2, 7)) < 0.55 for _ in range(2)]
    scales = [np.array([0, 1, 2]), np.array([0, 1, 1])]
    worlds = np.array(list(product(range(3), repeat=7)))
    for member, scale, category in ((m, s, c) for m, s in zip(members, scales, strict=True) for c in range(3)):
        seen = member.astype(int) @ (scale[values] == category)
        worlds = worlds[((scale[worlds] == category) @ member.T.astype(int) == seen).all(axis=1)]
    counts = [Counts(*np.nonzero(member), scale) for member, scale in zip(members, scales, strict=True)]
    for answers in scales:
        expected = (answers[worlds] == answers[values]).all(axis=0)
        assert determined(counts, values, answers, np.ones(7, dtype=bool)).tolist() == expected.tolist()


@pytest.mark.parametrize("seed", range(25))
def test_editions_solved_by_their_changes_agree_with_trying_every_assignment(seed):
    """Each fact joins one of two classes in some edition, and leaves in a later one."""
    random = np.random.default_rng(seed)
    values, classes = random.integers(0, 2, (2, 12))
    joined, left = np.sort(random.integers(-1, 6, (2, 12)), axis=0)
    worlds = np.array(list(product(range(2), repeat=12)))
    counts = []
    fixed = []
    for edition in range(4):
        facts = np.flatnonzero((joined <= edition) & (edition <= left))
        counts.append(Counts(classes[facts], facts, np.arange(2), classes[facts].astype(np.uint64)))
        for own in (facts[classes[facts] == one] for one in range(2)):
            worlds = worlds[worlds[:, own].sum(axis=1) == values[own].sum()]
        fixed.append((worlds == values).all(axis=0))
    question = (values, np.arange(2), np.ones(12, dtype=bool))
    assert determined(counts, *question).tolist() == fixed[-1].tolist()
    assert newly_determined(counts[:-1], counts[-1:], *question).tolist() == (fixed[-1] & ~fixed[-2]).tolist()


def test_a_whole_less_its_parts_is_found_among_many_repeats(students):
    parts = [students[1:450], students[450:]]
    earlier = [table(f"old{turn}", parts[turn % 2], ["town"], "passed") for turn in range(40)]
    assert attacks(table("new", students[1:], ["town"], "passed"), *earlier) == set()
    assert DifferencingAttack.SUBTRACTED in attacks(table("new", students, ["town"], "passed"), *earlier)


def test_three_classes_with_one_value_in_common_fix_it():
    """Fact 0 is in a group of A, B and C, then of A, B and D, and then of A, C and D."""
    values = np.array([0, 1, 2, 1, 3, 2, 3])
    counts = [Counts(np.zeros(3, dtype=int), np.array([0, at, at + 1]), np.arange(4)) for at in (1, 3, 5)]
    everyone = np.ones(7, dtype=bool)
    assert not determined(counts[:2], values, np.arange(4), everyone).any()
    assert determined(counts, values, np.arange(4), everyone).tolist() == [True] + [False] * 6


def test_no_name_or_label_need_be_shared(students):
    old = table("old", students, ["town"], "final_result")
    renamed = students.assign(city=students["town"].map({"A": "x", "B": "y", "C": "z"}), ok=students["passed"] * 7)
    assert attacks(table("new", renamed, ["city"], "ok"), old) == set()
    assert attacks(table("new", renamed[1:], ["city"], "ok"), old) == {DifferencingAttack.SUBTRACTED}


def test_tables_with_nothing_in_common_do_not_clash(students):
    random = np.random.default_rng(1)
    other = students.assign(club=random.integers(30, size=900), retained=random.integers(2, size=900))
    assert attacks(table("new", other[1:], ["club"], "retained"), table("old", students, ["town"], "passed")) == set()


@pytest.mark.parametrize("results", [["Fail"] * 11 + [None], ["Fail"] * 6 + ["Withdrawn"] * 6], ids=["empty", "mixed"])
def test_an_empty_cell_or_another_way_of_not_passing_hides_no_leaver(students, results):
    students.loc[:11, "town"] = "A"
    students.loc[:11, "final_result"] = results
    old = table("old", students, ["town"], "final_result")
    assert attacks(table("new", students[12:], ["town"], "final_result"), old) == {DifferencingAttack.SOLVED}


def test_results_of_different_terms_are_different_secrets(students):
    spring = students.assign(term="spring", passed=np.random.default_rng(1).permutation(students["passed"]))
    spring["club"] = np.arange(900) % 60
    old = table("old", students.assign(term="autumn"), ["town"], "passed")
    assert attacks(table("new", spring, ["club"], "passed"), old) == set()


def test_a_cohort_that_has_left_is_traced_through_those_that_followed(students):
    years = [table(f"year{n}", students[100 * n : 100 * n + 300], ["town"], "passed") for n in range(5)]
    today = students["student_id"][500:800]
    assert find_strangers(years, today) == []
    assert find_strangers(years[:2], today) == ["year0", "year1"]


def test_ids_that_were_dealt_out_again_are_no_match(students):
    dealt = students.assign(student_id=np.random.default_rng(1).permutation(students["student_id"]))
    old = table("old", students, ["town"], "passed")
    comparison = TableComparison(table("new", dealt[1:], ["town"], "passed"), PriorTables([old]), 10)
    assert comparison.matched.unmatched == ["old"]
    assert DifferencingAttack.SUBTRACTED in {clash.how for clash in comparison.clashes()}


def test_replacing_some_of_the_ids_hides_no_leaver(students):
    later = students.assign(student_id=students["student_id"].mask(students.index % 4 == 1, lambda ids: "n" + ids))
    prior = PriorTables([table("old", students, ["town"], "passed")], exported=later["student_id"])
    comparison = TableComparison(table("new", later[1:], ["town"], "passed"), prior, 10)
    assert comparison.matched.guessed == ["old"]
    assert [(clash.how, clash.students) for clash in comparison.clashes()] == [(DifferencingAttack.SUBTRACTED, 1)]


@pytest.mark.parametrize("seed", range(100, 108))
def test_tables_fitted_one_after_another_fix_no_result(seed):
    college = College(seed)
    reader = Reader()
    sent = []
    for turn in range(6):
        college.change()
        if (request := college.request())["kind"] != "records":
            continue
        rows = college.export()[~college.students["student_id"].isin(college.opt_outs)]
        for name, value in request["where"].items():
            rows = rows[rows[name] == value]
        new = table(f"t{turn}", rows, [request["quasi_identifiers"]], request["sensitive"])

        def leave_out(kept, more, classes=new.classes, passed=rows["passed"].to_numpy()):  # noqa: B008
            kept = kept & ~np.isin(np.arange(len(kept)), more)
            results = pd.Series(passed).where(kept).groupby(classes)
            return kept & (results.transform("count") >= K).to_numpy() & (results.transform("nunique") > 1).to_numpy()

        kept = rows_to_keep(new, PriorTables(sent), K, leave_out(np.ones(len(rows), dtype=bool), []), leave_out)
        if kept.any() and not attacks(new.only(kept), *sent, k=K):
            sent.append(new.only(kept))
            delivered = rows[kept].assign(code=rows["student_id"])
            reader.receive(delivered, delivered, request, college.students)
            assert reader.fixed() == []
    assert len(sent) >= 2


def test_a_row_is_found_in_the_last_edition_under_a_respelled_id(students):
    last = table("last", students, ["town"], "passed")
    assert rows_in(last, pd.DataFrame({"student_id": ["S7", "nobody", "s3"]})).tolist() == [7, -1, 3]
