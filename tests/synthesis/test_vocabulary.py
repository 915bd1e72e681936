import numpy as np
import pandas as pd
import pytest

from campusgate.errors import BadInput
from campusgate.kinds.pathways.options import PathwaysOptions
from campusgate.synthesis.catalogue import describe
from campusgate.synthesis.domain_selection import ExactDomainSelection
from campusgate.synthesis.histories import Histories
from campusgate.synthesis.pathways import decode, encode
from campusgate.synthesis.synthesiser import Synthesiser
from campusgate.synthesis.variables import variable_from, without_strays
from campusgate.synthesis.vocabulary import learn_schema

IDS = pd.Series([f"s{number}" for number in range(400)], dtype="str")


def learned(attribute=("x",), grades=("A",), courses=("C1",), **facts):
    def cycled(values):
        return pd.Series(np.resize(np.array(values, dtype=object), 400), dtype="str")

    taken = pd.DataFrame({"student_id": IDS, "term": 1, "course": cycled(courses), "grade": cycled(grades)})
    taken = taken.assign(**{name: np.resize(values, 400) for name, values in facts.items()})
    real = Histories(pd.DataFrame({"student_id": IDS, "trait": cycled(attribute)}), enrollments=taken)
    schema = learn_schema(real, 1, PathwaysOptions(kind="pathways", attributes=["trait"]), ExactDomainSelection(10))
    return schema, decode(encode(real, schema), IDS, np.random.default_rng(0))


def test_rare_values_and_courses_are_pooled():
    rare = ["common"] * 380 + [f"rare{number // 2}" for number in range(20)]
    schema, again = learned(rare, courses=rare)
    assert "rare" not in schema.model_dump_json()
    assert again.students["trait"].value_counts().to_dict() == {"common": 380, "(other)": 20}
    assert again.enrollments["course"].value_counts().to_dict() == {"common": 380, "OTHER-1": 20}


def test_a_pool_of_fewer_than_k_joins_the_commonest_value():
    assert learned(["F"] * 250 + ["M"] * 148 + ["X"] * 2)[0].fixed[0].labels == ["F", "M"]


def test_one_student_with_many_rows_is_one_student():
    taken = pd.DataFrame({"student_id": [*IDS, *["s0"] * 12], "term": [1] * 400 + list(range(1, 13)), "grade": "A"})
    real = Histories(IDS.to_frame("student_id"), enrollments=taken.assign(course=["C1"] * 400 + ["SOLO"] * 12))
    assert learn_schema(real, 12, PathwaysOptions(kind="pathways"), ExactDomainSelection(10)).course_names == ["C1"]


def test_amounts_are_banded_and_an_outlier_never_leaves():
    amounts = [f"{amount:.3f}" for amount in np.random.default_rng(0).uniform(2, 4, 399)] + ["97.531"]
    schema, again = learned(amounts)
    assert schema.fixed[0].numeric
    assert again.students["trait"].astype(float).between(2, 4).all()
    assert np.corrcoef(again.students["trait"].astype(float)[:399], np.array(amounts[:399], float))[0, 1] > 0.9


@pytest.mark.parametrize("codes", [["01001", "02134", "90210", None], ["140901", "141001", "240102", "520201"]])
def test_codes_and_missing_values_survive(codes):
    schema, again = learned(codes)
    assert not schema.fixed[0].numeric
    assert list(again.students["trait"][:4].fillna("")) == [code or "" for code in codes]


@pytest.mark.parametrize(
    ("grades", "facts", "passing"),
    [
        (["A-", "D", "F", "W", "CR"], {}, {"A-", "D", "CR"}),
        (["35", "49", "50", "90"], {}, {"50", "90"}),
        (["1", "2", "4", "5"], {"passed": [1, 1, 1, 0], "grade_points": [4, 3, 1, 0]}, {"1", "2", "4"}),
    ],
)
def test_grades_pass_as_declared_or_as_usual(grades, facts, passing):
    schema, _ = learned(grades=grades, **facts)
    assert {label for label, grade in zip(schema.grade.labels, schema.grades, strict=True) if grade.passed} == passing
    assert schema.merits[:-1][schema.passes[:-1]].min() > schema.merits[:-1][schema.failures[:-1]].max()


def test_one_students_odd_term_is_no_term_for_the_others():
    terms = pd.DataFrame({"student_id": [*IDS, *IDS, "s0"], "term": [0] * 400 + [2] * 400 + [1]})
    synthesiser = Synthesiser(options=PathwaysOptions(kind="pathways"))
    counted = synthesiser.fit_schema(Histories(IDS.to_frame("student_id"), terms))
    assert counted.student_terms["term"].value_counts().to_dict() == {1: 400, 2: 400}


def test_difficulty_is_the_longest_chain_and_a_circle_is_refused():
    catalogue = pd.DataFrame({"course": ["M1", "M2", "M3"], "prerequisite": [None, "M1", "M1; M2"]})
    assert [course.difficulty for course in describe(["M1", "M3", "X9"], catalogue, [])] == [1, 3, 1]
    with pytest.raises(BadInput, match="circle"):
        describe(["M1"], catalogue.fillna("M3"), [])


def test_private_numbers_keep_their_upper_range_and_never_pass_the_real_one():
    """No age over 24 is common enough to be named, though a fifth of the students are older."""
    random = np.random.default_rng(0)
    ages = np.append(random.integers(18, 25, 4000), random.integers(25, 61, 1000))
    ids = pd.Series([f"s{number}" for number in range(len(ages))], dtype="str")
    students = pd.DataFrame({"student_id": ids, "age": ages}).astype("str")
    students.loc[0, "age"] = "97"
    students.loc[1:400, "age"] = None
    synthesiser = Synthesiser(options=PathwaysOptions(kind="pathways", attributes=["age"], epsilon=4))
    counted = synthesiser.fit_schema(Histories(students, pd.DataFrame({"student_id": ids, "term": 0})))
    again = decode(encode(counted, synthesiser.schema_), ids, random).students["age"].astype(float)
    assert again.min() == 18
    assert 38 <= again.max() <= 60
    assert again.isna().sum() == 400
    assert (again > 26).mean() == pytest.approx((ages > 26).mean(), abs=0.03)
    assert (again > 50).mean() == pytest.approx((ages > 50).mean(), abs=0.015)


def test_a_private_tail_that_thins_out_keeps_its_share():
    """Of 2,400 students, about 120 are over 29, and no one age among them is held by 35."""
    random = np.random.default_rng(0)
    ages = pd.Series(17 + random.geometric(0.22, 2400))
    ids = "s" + ages.index.to_series().astype("str")
    students = pd.DataFrame({"student_id": ids, "age": ages.astype("str")})
    real = Histories(students, pd.DataFrame({"student_id": ids, "term": 0}))
    shares = []
    for _ in range(5):
        synthesiser = Synthesiser(options=PathwaysOptions(kind="pathways", attributes=["age"], epsilon=4))
        again = decode(encode(synthesiser.fit_schema(real), synthesiser.schema_), ids, random)
        shares.append((again.students["age"].astype(float) > 29).mean())
    assert np.median(shares) == pytest.approx((ages > 29).mean(), rel=0.2)


@pytest.mark.parametrize(("weight", "is_kept"), [(30, False), (400, True)])
def test_a_far_amount_stays_named_only_if_it_is_common(weight, is_kept):
    common = pd.Series(dict.fromkeys(map(str, range(18, 25)), 500) | {"55": weight, "": 300})
    values = without_strays(variable_from("age", common)).values
    assert values == [*map(str, range(18, 25)), *["55"] * is_kept, ""]
