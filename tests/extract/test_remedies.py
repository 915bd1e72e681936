"""Each remedy of an extract is given, followed, and then gets the release through."""

import pytest

from tests import remedies
from tests.extract.vendor import AGREEMENT, TABLES
from tests.remedies import assert_passes

pytestmark = pytest.mark.slow
WITH_DIAGNOSIS = TABLES | {"students": ["programme", "diagnosis"]}
WITH_CONTACT = TABLES | {"students": ["programme", "contact"]}


def remedy(release, gate="agreement"):
    return remedies.remedy(release, gate)


def test_another_recipients_agreement_gives_way_to_this_ones(vendor):
    agreements = {"alerts": AGREEMENT | {"recipient": "other"}, "own": AGREEMENT}
    vendor.set_policy(agreements=agreements, recipients={"lab": {}, "other": {}})
    assert remedy(vendor.extract()) == "Name an agreement that the policy has with lab."
    assert_passes(vendor.extract(agreement="own"))


def test_an_agreement_that_has_ended_gets_new_dates(vendor):
    vendor.agree(ends="2020-01-01")
    assert "unless the policy has new dates" in remedy(vendor.extract())
    vendor.agree(ends="2099-01-01")
    assert_passes(vendor.extract())


@pytest.mark.parametrize(
    ("agreed", "asked"), [(TABLES, WITH_DIAGNOSIS), ({"enrollments": TABLES["enrollments"]}, TABLES)]
)
def test_a_column_or_table_is_removed_or_agreed(vendor, agreed, asked):
    vendor.agree(tables=agreed)
    assert "Remove that from the spec's `tables`, or have the agreement" in remedy(vendor.extract(tables=asked))
    assert_passes(vendor.extract(tables=agreed))
    vendor.agree(tables=asked)
    assert_passes(vendor.extract(tables=asked))


def test_a_condition_is_kept_within_the_agreements_or_removed(vendor):
    blocked = vendor.extract(where={"term": ["2026FA", "2027SP"]})
    assert remedy(blocked) == "Keep `where.term` within the agreement's, or remove it."
    assert_passes(vendor.extract(where={"term": ["2027SP"]}))
    assert_passes(vendor.extract())


def test_a_choice_by_an_unlisted_column_is_removed_or_agreed(vendor):
    where = {"diagnosis": "asthma"}
    assert remedy(vendor.extract(where=where)) == "Take `diagnosis` out of `where`, or have the agreement list it."
    assert_passes(vendor.extract())
    vendor.agree(tables=WITH_DIAGNOSIS)
    assert_passes(vendor.extract(where=where))


def test_an_extract_of_nobody_is_widened(vendor):
    assert "Widen the cohort" in remedy(vendor.extract(where={"programme": "Music"}))
    assert_passes(vendor.extract(where={"programme": "Law"}))


def test_a_renamed_header_is_agreed_or_described_in_a_dataset(vendor):
    vendor.exports["students"] = vendor.exports["students"].rename(columns={"programme": "xq7"})
    students, enrollments = vendor.sources(**vendor.exports)
    sources = [students | {"columns": {"programme": "xq7"}}, enrollments]
    said = remedy(vendor.extract(sources))
    assert "`datasets`" in said and "the agreement's `headers`" in said
    vendor.agree(headers={"programme": ["xq7"]})
    assert_passes(vendor.extract(sources))
    vendor.agree({"datasets": {"records": {"sources": sources}}})
    assert_passes(vendor.extract(spec={"dataset": "records"}))


def test_an_agreement_for_one_dataset_is_asked_of_that_dataset(vendor):
    vendor.agree({"datasets": {"records": {"sources": vendor.sources(**vendor.exports)}}}, dataset="records")
    assert "name that `dataset` in the spec" in remedy(vendor.extract())
    assert_passes(vendor.extract(spec={"dataset": "records"}))


def test_students_who_were_numbered_get_their_ids(vendor):
    tables = {"students": ["programme"]}
    vendor.agree(tables=tables, identified=True, where={})
    (source,) = vendor.sources(students=vendor.exports["students"].drop(columns="student_id"))
    assert "Export the ids" in remedy(vendor.extract([source | {"one_row_per_student": True}], tables=tables))
    assert_passes(vendor.extract(vendor.sources(students=vendor.exports["students"]), tables=tables))


def test_an_identifier_is_left_out_cleaned_or_agreed(vendor):
    students = vendor.exports["students"]
    students["contact"] = [f"person{number}@example.edu" for number in students.index]
    vendor.agree(tables=WITH_CONTACT)
    said = remedy(vendor.extract(tables=WITH_CONTACT), "identifiers")
    assert "Leave out `contact`, or clean" in said and "`identifiers`" in said and "`identified: true`" in said
    assert_passes(vendor.extract())
    vendor.agree(tables=WITH_CONTACT, identifiers=["contact"], identified=True)
    assert_passes(vendor.extract(tables=WITH_CONTACT))
    vendor.agree(tables=WITH_CONTACT)
    students["contact"] = "by post"
    assert_passes(vendor.extract(tables=WITH_CONTACT))


def test_needless_columns_are_taken_out(vendor):
    analyses = [{"name": "sizes", "by": ["programme"]}]
    assert "Take them out of `tables`" in remedy(vendor.extract(analyses=analyses), "necessity")
    assert_passes(vendor.extract(analyses=analyses, tables={"students": ["programme"]}))
