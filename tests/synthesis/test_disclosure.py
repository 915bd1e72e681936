"""Verbatim copies and revealed groups, against planted truths."""

import numpy as np
import pandas as pd
import pytest

from campusgate.synthesis.evaluation.copies import find_copies
from campusgate.synthesis.evaluation.groups import RevealedGroup, find_revealed_groups
from tests.institution import verdicts


def records(random, count, columns, short_share=0.0):
    """Independent records. The short ones are filled in five columns alone, so that many match by chance."""
    cells = random.integers(0, 5, (count, columns))
    cells[random.random(count) < short_share, 5:] = -1
    return pd.DataFrame(cells)


@pytest.mark.parametrize(
    ("columns", "short_share", "invented", "planted"),
    [(20, 0, 1986, 30), (30, 0, 1986, 3), (30, 0, 150_000, 3), (20, 0.4, 2000, 30), (9, 0, 2000, 30)],
)
def test_planted_students_are_found_at_the_end_of_any_file(columns, short_share, invented, planted):
    random = np.random.default_rng(0)
    training, control, honest = (records(random, count, columns, short_share) for count in (2000, 500, invented))
    assert not find_copies(training, control, honest).beyond_chance
    found = find_copies(training, control, pd.concat([honest, training.head(planted)]))
    assert found.beyond_chance
    assert short_share or found.students >= planted


def test_chance_matches_are_counted_and_do_not_block():
    for seed in range(60):
        random = np.random.default_rng(seed)
        training, control, honest = (records(random, count, 4 + seed % 5) for count in (800, 200, 3000))
        found = find_copies(training, control, honest)
        alone = pd.concat([training.assign(trained=True), control.assign(trained=False)])
        alone = alone.drop_duplicates(list(training), keep=False)
        assert found.students == alone.merge(honest.drop_duplicates())["trained"].sum()
        assert not found.beyond_chance


def college(seed, count=2000, results=("Pass", "Pass", "Pass", "Fail", "Withdrawn")):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "student_id": [f"{seed}-{number}" for number in range(count)],
            "gender": random.choice(["F", "M"], count),
            "programme": random.choice([f"P{number}" for number in range(60)], count),
            "campus": random.choice(["North", "South", "East"], count),
            "result": random.choice(results, count),
        }
    )


def with_nursing(students, **values):
    """The first students, as many as there are values, study nursing."""
    students = students.copy()
    for name, column in values.items():
        students.loc[: len(column) - 1, "programme"] = "Nursing"
        students.loc[: len(column) - 1, name] = column
    return students


def revealed(real, released):
    columns = {"describing": ["programme", "campus", "gender"], "outcomes": ["result"], "protected": ["gender"]}
    return find_revealed_groups(real, released, **columns)


@pytest.mark.parametrize(
    ("secret", "values", "students"),
    [
        ("result", ["Fail"] * 20 + ["Withdrawn"] * 10, 30),
        ("result", ["Fail"] * 19 + [None] * 10, 19),
        ("result", ["Fail"] * 149 + ["Pass"], 150),
        ("gender", ["F"] * 15, 15),
        ("gender", ["M"] * 39 + ["F"], 40),
    ],
)
def test_a_uniform_group_counts_only_when_it_is_reproduced(secret, values, students):
    real = with_nursing(college(0), **{secret: values})
    expected = RevealedGroup(secret, secret == "result", ("programme",), students)
    assert expected in revealed(real, with_nursing(college(1), **{secret: values}))
    assert revealed(real, with_nursing(college(1), campus=["North"] * len(values))) == []


@pytest.mark.parametrize(("men", "is_revealed"), [(100, False), (120, True)])
def test_a_large_sample_reveals_a_small_group_only_if_it_is_surely_reproduced(men, is_revealed):
    real = with_nursing(college(0), gender=["M"] * 10 + ["F"])
    released = with_nursing(college(1, 24_000), gender=["M"] * men + ["F"] * (130 - men))
    assert (RevealedGroup("gender", False, ("programme",), 11) in revealed(real, released)) == is_revealed


def test_a_group_that_takes_two_columns_to_describe_is_found():
    planted = {"campus": ["North"] * 20 + ["South"] * 40, "gender": ["F"] * 20 + ["F", "M"] * 20}
    found = revealed(*(with_nursing(college(seed), **planted) for seed in (0, 1)))
    assert found == [RevealedGroup("gender", False, ("programme", "campus"), 20)]


def test_students_are_counted_and_not_rows():
    sides = [with_nursing(college(seed), result=["Fail"] * 2) for seed in (0, 1)]
    assert revealed(*(pd.concat([side, *[side.head(2)] * 20]) for side in sides)) == []


def test_chance_and_what_holds_for_the_whole_cohort_are_not_reported():
    assert [group for seed in range(20) for group in revealed(college(seed), college(seed + 100))] == []
    assert revealed(*(college(seed, results=["Fail"] * 19 + ["Pass"]) for seed in (0, 1))) == []


def test_a_release_that_shows_a_class_of_women_who_all_failed_is_flagged(institution):
    random = np.random.default_rng(0)
    students = college(0, 2500).drop(columns="result").assign(programme=random.choice(["Arts", "Law"], 2500))
    students = with_nursing(students, gender=["F"] * 40)
    rows = [
        (student, term, f"ART{term}0{course}", random.choice(list("ABCDF")))
        for student in students["student_id"]
        for term in (1, 2)
        for course in random.choice(8, 3, replace=False)
    ]
    rows += [(student, 1, "NUR101", "F") for student in students["student_id"][:40]]
    enrollments = pd.DataFrame(rows, columns=["student_id", "term", "course", "grade"])
    spec = {"kind": "pathways", "attributes": ["programme", "gender"], "terms": 2, "where": {"gender": ["F", "M"]}}
    release = institution.run(institution.sources(students=students, enrollments=enrollments), spec)

    assert verdicts(release)["memorisation"] == "flag"
    result = release.result("memorisation")
    assert "40 real students with the same course, all or nearly all did not pass" in result.summary
    assert "40 real students with the same programme, all or nearly all have the same gender" in result.summary
    assert "chosen by gender" in result.summary
    assert "NUR101" not in result.model_dump_json()
    assert "Nursing" not in result.model_dump_json()
