"""Nothing gets a column, a student or a day past an agreement."""

import sqlite3
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

from campusgate import releases
from campusgate.config import load_policy
from campusgate.errors import BadInput, Refused
from campusgate.kinds.extract import rows
from campusgate.kinds.extract.gates import agreement as agreement_gate
from tests.extract.vendor import CURRENT, IDS, TABLES, codes

TODAY = datetime.now(UTC).date()
DAY = timedelta(days=1)


def judged(vendor, sources=None, spec=None, gate="agreement", **options):
    """One gate's result on an extract, without the cost of the others."""
    spec = spec or {}
    sources = [] if "dataset" in spec else sources or vendor.sources(**vendor.exports)
    wanted = {"kind": "extract", "agreement": "alerts", "tables": TABLES} | options
    release = releases.request(vendor.spec(sources, wanted, **spec), vendor.workspace)
    releases.ingest(release)
    releases.check(release, "quality")
    releases.build(release)
    return releases.check(release, gate)


def assert_fails(result, words):
    assert result.verdict == "fail"
    assert words in result.summary


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ({"basis": "study", "ends": "2030-01-01"}, "needs `ends`, and `destroy_by`"),
        ({"basis": "study", "destroy_after_days": 30}, "needs `ends`"),
        ({"basis": "consent"}, "needs `consents`"),
        ({"basis": "research_code", "identified": True}, "de-identified"),
        ({"basis": "research_code", "overrides_opt_outs": "We like data"}, "can always opt out"),
        ({"ends": "2030-01-01", "destroy_by": "2029-01-01"}, "in that order"),
        ({"tables": {"students": ["student_id"]}}, "only with `identified: true`"),
        ({"recipient": "lap"}, "not under `recipients`"),
        ({"policy": {"recipients": {"lab": {"public": True}}}}, "is `public`"),
    ],
)
def test_a_policy_must_give_what_the_basis_demands(vendor, terms, words):
    vendor.agree(**terms)
    with pytest.raises(BadInput, match=words):
        load_policy(vendor.workspace)


def test_a_spec_must_name_one_of_the_policys_agreements(vendor):
    with pytest.raises(BadInput, match="the policy has no 'alert'"):
        vendor.extract(agreement="alert")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"tables": {"students": ["programme", "diagnosis"]}}, "does not cover `diagnosis` of `students`"),
        ({"tables": {"students": ["student_id"]}, "format": "csv"}, "does not cover `student_id`"),
        ({"tables": TABLES | {"student_terms": []}}, "does not cover the table `student_terms`"),
        ({"where": {"diagnosis": "asthma"}}, "Rows are chosen by `diagnosis`"),
        ({"where": {"term": ["2026FA", "2027SP"]}}, "a `term` that the agreement does not cover"),
    ],
)
def test_a_spec_cannot_ask_for_more(vendor, options, words):
    assert_fails(judged(vendor, **options), words)


@pytest.mark.slow
def test_a_specs_where_does_not_see_rows_outside_the_agreement(vendor):
    grades = vendor.exports["enrollments"]
    grades["grade"] = "A"
    failed_earlier = (grades["term"] == "2026FA") & grades["student_id"].isin(IDS[:30])
    failed_now = (grades["term"] == "2027SP") & grades["student_id"].isin(IDS[20:50])
    grades.loc[failed_earlier | failed_now, "grade"] = "F"
    release = vendor.extract(tables={"students": ["programme"]}, where={"grade": "F"})
    assert release.state == "awaiting_approval"
    assert set(codes(release)) == set(IDS[20:50])


def test_another_recipient_cannot_use_the_agreement(vendor):
    vendor.agree(policy={"recipients": {"lab": {}, "press": {"public": True}}})
    assert_fails(judged(vendor, spec={"recipient": "press"}), "The agreement is with lab")


@pytest.mark.parametrize(
    ("terms", "words"), [({"ends": TODAY - DAY}, "ended on"), ({"starts": TODAY + DAY}, "does not begin until")]
)
def test_nothing_passes_outside_its_dates(vendor, terms, words):
    vendor.agree(**terms)
    assert_fails(judged(vendor), words)


@pytest.mark.parametrize(
    ("place", "keys", "words"),
    [
        (0, {"columns": {"programme": "diagnosis"}}, "fills `programme` from `diagnosis`"),
        (0, {"columns": {"programme": ["programme", "diagnosis"]}}, "from `programme` and `diagnosis`"),
        (1, {"term": "2027SP"}, "which the spec's `term` sets"),
        (1, {"terms": {"codes": {"2026FA": "2027SP"}}}, "which the spec's `terms` sets"),
    ],
)
def test_a_mapping_cannot_put_something_else_under_an_agreed_name(vendor, place, keys, words):
    sources = vendor.sources(**vendor.exports)
    sources[place] |= keys
    assert_fails(judged(vendor, sources), words)


@pytest.mark.slow
def test_a_renamed_header_passes_if_it_says_the_same_or_the_agreement_names_it(vendor):
    vendor.exports["students"] = vendor.exports["students"].rename(columns={"programme": "MAJR", "student_id": "ID"})
    sources = vendor.sources(**vendor.exports)
    sources[0]["columns"] = {"programme": "MAJR", "student_id": "ID"}
    assert_fails(judged(vendor, sources), "`MAJR`")
    vendor.agree(headers={"programme": "MAJR"})
    assert judged(vendor, sources).verdict == "pass"


def test_an_id_mapping_cannot_send_one_students_rows_as_anothers(vendor):
    sources = vendor.sources(**vendor.exports)
    pairs = [f"{own},{other}" for own, other in zip(IDS, reversed(IDS), strict=True)]
    sources[0]["ids"] = {"path": vendor.write("ids.csv", ["own,other", *pairs]), "from": "own", "to": "other"}
    assert_fails(judged(vendor, sources), "`ids` decides whose")


@pytest.mark.slow
def test_a_scale_of_grades_cannot_spell_out_a_grade_that_was_not_agreed(vendor):
    tables = {"enrollments": ["passed"]}
    vendor.agree(tables=tables)
    sources = vendor.sources(**vendor.exports)
    sources[1]["grades"] = {"passed": ["A"], "failed": ["B", "C", "F"]}
    assert_fails(judged(vendor, sources, tables=tables), "decides what `passed` means")


@pytest.mark.slow
def test_only_the_policys_query_can_fill_an_extract(vendor, monkeypatch):
    database = vendor.folder / "sis.db"
    with sqlite3.connect(database) as connection:
        vendor.exports["students"].to_sql("students", connection, index=False)
    connection.close()
    monkeypatch.setenv("CAMPUSGATE_CONNECTION_SIS", f"sqlite:///{database}")
    query = "SELECT student_id, gender, diagnosis AS programme FROM students"
    sources = vendor.sources(**vendor.exports)
    sources[0] = {"format": "sql", "connection": "sis", "table": "students", "query": query}
    policy = {"sources": {"connections": {"sis": {"database": str(database)}}}}
    vendor.agree(policy=policy | {"datasets": {"records": {"sources": sources}}})
    assert_fails(judged(vendor, sources), "The spec's own query")
    assert judged(vendor, spec={"dataset": "records"}).verdict == "pass"


@pytest.mark.slow
def test_only_the_policys_measure_can_stand_under_an_agreed_name(vendor):
    terms = vendor.exports["enrollments"][["student_id", "term"]].drop_duplicates().assign(debt=900, load=12)
    sources = vendor.sources(**vendor.exports, student_terms=terms)
    tables = {"students": ["first_load"]}
    dataset = {"sources": sources, "term_order": ["2026FA", "2027SP"]}
    vendor.agree(tables=tables, dataset="records", policy={"datasets": {"records": dataset}})
    own = {"dataset": "records", "measures": {"first_load": {"first": "debt"}}}
    assert_fails(judged(vendor, spec=own, tables=tables), "the spec's own measure")

    dataset["measures"] = {"first_load": {"first": "load"}}
    vendor.agree(tables=tables, dataset="records", policy={"datasets": {"records": dataset}})
    assert judged(vendor, spec={"dataset": "records"}, tables=tables).verdict == "pass"


@pytest.mark.slow
def test_an_agreement_can_insist_on_its_dataset(vendor):
    sources = vendor.sources(**vendor.exports)
    vendor.agree(dataset="records", policy={"datasets": {"records": {"sources": sources}}})
    assert_fails(judged(vendor, sources), "covers only the dataset `records`")


def test_the_gate_judges_the_bytes_and_does_not_trust_the_build(vendor, monkeypatch):
    build = releases.build

    def careless_build(release):
        with monkeypatch.context() as patch:
            patch.setattr(rows, "agreed_rows", lambda *_: "true")
            build(release)

    monkeypatch.setattr(releases, "build", careless_build)
    assert_fails(judged(vendor), "`enrollments` holds other rows or students")


def test_it_is_checked_again_at_delivery(vendor, monkeypatch):
    consents = vendor.write("consents.csv", ["student_id", *IDS[:40], IDS[-1]])
    document = vendor.write("signed.txt", ["Signed"])
    vendor.agree(basis="consent", consents=consents, document=document, ends=TODAY, identified=True)
    release = vendor.extract()
    assert set(release.candidate.read("students")["student_id"]) == set(CURRENT[:40])
    vendor.approve(release)

    def assert_refused(words):
        with pytest.raises(Refused, match=words):
            releases.publish(release)
        assert vendor.delivered() == []

    vendor.write("consents.csv", IDS[1:40])
    assert_refused("not on the list of those who consented")
    vendor.write("consents.csv", IDS)
    vendor.write("signed.txt", ["Signed, and then amended"])
    assert_refused("signed document has changed")
    vendor.write("signed.txt", ["Signed"])
    with monkeypatch.context() as patch:
        patch.setattr(agreement_gate, "datetime", type("Clock", (), {"now": lambda _: datetime.now(UTC) + DAY}))
        assert_refused("The agreement ended on")
    assert len(pd.read_parquet(f"{releases.publish(release)}/students.parquet")) == 40


def test_a_list_of_consents_may_not_hold_refusals(vendor):
    vendor.agree(basis="consent", consents=vendor.write("consents.csv", ["student_id,agreed", f"{IDS[0]},no"]))
    with pytest.raises(BadInput, match="keep one column"):
        judged(vendor)


def with_column(vendor, name, values, **terms):
    vendor.exports["students"][name] = values
    tables = {"students": [name]}
    vendor.agree(tables=tables, **terms)
    return judged(vendor, gate="identifiers", tables=tables)


EMAILS = [f"person{number}@example.edu" for number in range(len(IDS))]
NOTES = [f"Came in on day {number} to talk about trouble at home" for number in range(len(IDS))]


@pytest.mark.parametrize(
    ("name", "values", "terms", "verdict"),
    [
        ("email", EMAILS, {"identified": True}, "pass"),
        ("email", EMAILS, {"identifiers": "email"}, "fail"),
        ("email", ["078-05-1120", *EMAILS[1:]], {"identified": True}, "fail"),
        ("programme", ["Law"] * 10 + EMAILS[:1] + ["Art"] * 109, {"identified": True}, "fail"),
        ("notes", NOTES, {"identified": True}, "fail"),
        ("notes", NOTES, {"identified": True, "identifiers": "notes"}, "pass"),
        ("folder", [f"/home/{id}" for id in IDS], {"identifiers": "folder"}, "fail"),
    ],
)
def test_an_identifier_leaves_only_if_the_agreement_lists_it(vendor, name, values, terms, verdict):
    assert with_column(vendor, name, values, **terms).verdict == verdict


TITLES = ["Ms", "Mr"] * 60
SURNAMES = [f"Quill{first}{second}" for first in "abcdef" for second in "abcde" for _ in range(4)]


@pytest.mark.parametrize(
    ("export", "mapping", "terms", "told"),
    [
        ({"cohort": TITLES}, {}, {}, "`cohort` of `students` repeats gender"),
        ({"cohort": TITLES}, {}, {"tables": {"students": ["cohort", "gender"]}}, None),
        ({}, {"cohort": "gender"}, {"identified": True}, "repeats gender"),
        ({"surname": SURNAMES}, {"cohort": "surname"}, {}, "(names)"),
        ({"surname": SURNAMES}, {"cohort": "surname"}, {"identifiers": "cohort"}, "(names)"),
        ({"surname": SURNAMES}, {"cohort": "surname"}, {"identifiers": "cohort", "identified": True}, None),
        ({"surname": SURNAMES, "cohort": [name[::-1] for name in SURNAMES]}, {}, {}, "names of `surname`"),
        ({}, {"cohort": "programme"}, {}, None),
    ],
)
def test_another_name_hides_no_attribute_or_identifier(vendor, export, mapping, terms, told):
    """The policy's own dataset does the renaming, so the agreement gate has nothing against it."""
    (source,) = vendor.sources(students=vendor.exports["students"].assign(**export))
    datasets = {"records": {"sources": [source | {"columns": mapping}]}}
    tables = {"students": ["cohort"]}
    vendor.agree({"datasets": datasets}, **{"tables": tables, "where": {}} | terms)
    release = vendor.extract(spec={"dataset": "records"}, tables=tables)
    result = release.result("identifiers")
    assert (release.state, result.verdict) == (("blocked", "fail") if told else ("awaiting_approval", "pass"))
    assert (told or "") in result.summary
