"""An opt-out finds its student by any id that the exports give."""

import hashlib
import re
from dataclasses import replace

import pandas as pd
import pytest

from campusgate import releases
from campusgate.errors import Refused
from campusgate.sources.formats import caliper, oneroster
from campusgate.sources.opt_outs import count_unmatched, read_opt_outs
from campusgate.warehouse import aliases

CALIPER = {"format": "caliper", "path": "events/*.jsonl"}
ONEROSTER = {"format": "oneroster", "path": "roster"}
BY_TOWN = {"kind": "records", "quasi_identifiers": ["town"]}


def remaining(exports, *listed):
    return [student for (student,) in exports.rows("SELECT student_id FROM students", without=listed)]


def event(number, user, login, **actor):
    canvas = {"com.instructure.canvas": {"user_sis_id": f"S{user}", "user_login": login}}
    return {
        "id": f"urn:uuid:{number}",
        "type": "NavigationEvent",
        "action": "NavigatedTo",
        "eventTime": f"2024-10-{number:02}T08:00:00.000Z",
        "actor": {"id": f"urn:instructure:canvas:user:{user}", "type": "Person", "extensions": canvas, **actor},
        "object": "https://lms.example/page",
        "group": "urn:instructure:canvas:course:5",
    }


def write_roster(exports):
    exports.write("roster/manifest.csv", "propertyName,value\nfile.users,bulk\n")
    exports.write(
        "roster/users.csv",
        "sourcedId,role,userIds,userMasterIdentifier\n"
        'a,student,"{LDAP:ann7}, {LTI:urn:lti:88},{DN:cn=ann,dc=edu}",MA\n'
        "b,student,,MB\n",
    )


def test_canvas_integration_ids_and_escaped_logins(exports):
    exports.write(
        "canvas/enrollments.tsv",
        "key.id\tvalue.user_id\tvalue.course_id\tvalue.type\n1\t1\t5\tStudentEnrollment\n2\t2\t5\tStudentEnrollment\n",
    )
    exports.write(
        "canvas/pseudonyms.tsv",
        "key.id\tvalue.user_id\tvalue.unique_id\tvalue.sis_user_id\tvalue.integration_id\n"
        "1\t1\tann\tA\tWD-17\n"
        "2\t2\tCAMPUS\\\\tom\tB\t\\N\n",
    )
    exports.load({"format": "canvas_data", "path": "canvas/*.tsv"})
    assert remaining(exports, "wd-17") == ["B"]
    assert remaining(exports, *read_opt_outs(exports.write("out.csv", "student_id\nCAMPUS\\tom\n"))) == ["A"]


def test_oneroster_user_ids_and_master_identifier(exports):
    write_roster(exports)
    exports.load(ONEROSTER)
    for listed in ("ann7", "urn:lti:88", "cn=ann,dc=edu", "MA"):
        assert remaining(exports, listed) == ["b"]
    assert remaining(exports, "LDAP", "0") == ["a", "b"]


def test_caliper_logins_that_change_and_other_identifiers(exports):
    others = [{"type": "SystemIdentifier", "identifierType": "LisSourcedId", "identifier": "lis-9"}]
    events = [
        event(1, 1, "ann@uni.example"),
        event(2, 1, "zed@uni.example"),
        event(3, 2, None, otherIdentifiers=others),
    ]
    exports.write("events/1.jsonl", events)
    exports.load(CALIPER)
    assert remaining(exports, "Ann@uni.example") == remaining(exports, "zed@uni.example") == ["S2"]
    assert remaining(exports, "lis-9") == ["S1"]
    assert remaining(exports, "0") == ["S1", "S2"]


def test_an_address_that_xapi_knows_only_by_its_hash(exports):
    hashed = hashlib.sha1(b"mailto:ann@uni.example", usedforsecurity=False).hexdigest()
    statement = {"verb": {"id": "https://v.example/read"}, "object": {"id": "https://o.example/1"}}
    statement["timestamp"] = "2024-10-01T08:00:00Z"
    exports.write("s.jsonl", [statement | {"actor": {"mbox_sha1sum": one}} for one in (hashed, "f" * 40)])
    exports.load({"format": "xapi", "path": "s.jsonl"})
    assert remaining(exports, "ann@uni.example") == ["f" * 40]


def test_further_ids_in_a_plain_table_count_and_its_other_columns_do_not(exports):
    rows = [f"S{n},s{n}@uni.example,{7000 + n},{50000 + n},{n + 1},{300 + n % 2}" for n in range(20)]
    exports.write("students.csv", "\n".join(["student_id,Kontakt,CardNumber,income,row_id,adviser_id", *rows]))
    exports.load({"format": "table", "table": "students", "path": "students.csv"})
    kept = remaining(exports, "s1@uni.example", "07002", "50003", "5", "300")
    assert {f"S{n}" for n in range(20)} - set(kept) == {"S1", "S2"}


def test_an_id_that_only_the_last_students_have(exports):
    rows = [f"S{n:04}," + (f"{90000 + n},1" if n >= 2050 else ",") for n in range(2100)]
    exports.write("students.csv", "\n".join(["student_id,netid,hybrid", *rows]))
    exports.load({"format": "table", "table": "students", "path": "students.csv"})
    kept = remaining(exports, "92060", "1")
    assert len(kept) == 2099 and "S2060" not in kept


def test_a_snapshot_of_the_first_revision_is_not_used_again(exports, monkeypatch):
    write_roster(exports)
    with monkeypatch.context() as earlier:
        earlier.setattr(oneroster, "FORMAT", replace(oneroster.FORMAT, revision=1))
        earlier.setattr("campusgate.sources.reader.Export.optional", without_user_ids())
        exports.load(ONEROSTER)
    assert remaining(exports, "ann7") == ["a", "b"]
    exports.load(ONEROSTER)
    assert remaining(exports, "ann7") == ["b"]


def without_user_ids():
    def optional(export, *wanted):
        return export.column(*wanted) if export.find(*wanted) and wanted != ("userIds",) else "NULL::VARCHAR"

    return optional


@pytest.fixture
def first_revision_of_caliper(exports, monkeypatch):
    """A history of two files that was kept without logins. The second file has gone since."""
    exports.write("events/1.jsonl", [event(1, 1, "ann"), event(2, 1, "ann")])
    gone = exports.write("events/2.jsonl", [event(2, 1, "ann"), event(3, 2, "bob")])
    with monkeypatch.context() as earlier:
        earlier.setattr(caliper, "FORMAT", replace(caliper.FORMAT, revision=1, is_outdated=lambda part: False))
        earlier.setattr(caliper, "_ids_of_actor", lambda: "sis_id")
        earlier.setattr(caliper, "ALL_IDS", "unused")
        exports.load(CALIPER)
    assert remaining(exports, "ann", "bob") == ["S1", "S2"]
    return gone.rename(gone.with_suffix(".gone"))


def test_kept_activity_is_read_again_for_its_logins(exports, first_revision_of_caliper):
    assert exports.load(CALIPER).manifest.partly_known == 1
    assert remaining(exports, "ann", "bob") == ["S2"]
    first_revision_of_caliper.rename(first_revision_of_caliper.with_suffix(".jsonl"))
    assert exports.load(CALIPER).manifest.partly_known == 0
    assert remaining(exports, "ann", "bob") == []
    assert exports.rows("SELECT count(*) FROM activity") == [(3,)]


def quality_of(institution, sources, listed):
    (institution.folder / "out.csv").write_text(listed)
    institution.set_policy(opt_outs=str(institution.folder / "out.csv"), protect=[])
    release = releases.request(institution.spec(sources, BY_TOWN), institution.workspace)
    releases.ingest(release)
    return releases.check(release, "quality")


def test_an_opt_out_that_may_be_an_unread_login_is_flagged(institution, first_revision_of_caliper):
    result = quality_of(institution, [CALIPER], "ann\nbob\n")
    assert result.verdict == "flag" and "matched nobody: 1. They may be the logins" in result.summary


def test_an_entry_of_several_words_counts_once(exports):
    listed = read_opt_outs(exports.write("out.csv", "student_id\nS1 Ann Lee\nS2 Bob Lee\nS3\nS4\n"))
    assert count_unmatched(listed, {"S1", "S3"}) == 2


@pytest.fixture
def sources(institution):
    numbers = range(60)
    students = {"student_id": [f"S{n:05}" for n in numbers], "email": [f"s{n}@uni.example" for n in numbers]}
    return institution.sources(students=pd.DataFrame(students).assign(town=["A", "B"] * 30))


def test_the_report_counts_entries_that_matched_nobody(institution, sources):
    (institution.folder / "out.csv").write_text("student_id\ns00001\ns2@uni.example\nX1\nX2\nX3\n")
    institution.set_policy(opt_outs=str(institution.folder / "out.csv"), protect=[])
    release = institution.run(sources, BY_TOWN)
    assert len(release.candidate.read("records")) == 58
    assert "matched nobody in these exports: 3." in release.read_report()


def test_a_release_that_was_built_before_an_id_was_known_does_not_leave(institution, sources, monkeypatch):
    (institution.folder / "out.csv").write_text("student_id\nS00001\ns2@uni.example\n")
    institution.set_policy(opt_outs=str(institution.folder / "out.csv"), protect=[])
    with monkeypatch.context() as earlier:
        earlier.setattr(aliases, "id_columns", lambda *arguments: [])
        release = institution.run(sources, BY_TOWN)
        institution.approve(release)
    assert "has opted out" in releases.status_of(release).why
    with monkeypatch.context() as earlier:
        earlier.setattr("campusgate.sources.formats.revisions_of", lambda sources: {"table": 1})
        assert "read by an earlier version" in releases.status_of(release).why
    with pytest.raises(Refused, match="has opted out"):
        releases.publish(release)
    assert institution.delivered() == []


def table_of(table, **settings):
    return {"format": "table", "table": table, **settings}


@pytest.mark.parametrize(
    ("source", "header", "row"),
    [
        (table_of("students", ignore=["Contact"]), "student_id,Contact", "{id},{other}"),
        (table_of("enrollments", ignore=["Contact"]), "student_id,course,Contact", "{id},BIO1,{other}"),
        (table_of("activity", ignore=["Contact"]), "student_id,day,Contact", "{id},3,{other}"),
        (table_of("activity"), "student_id,day,Contact", "{id},3,{other}"),
        (table_of("students", columns={"student_id": "Card"}), "Card,student_id", "{id},{other}"),
        ({"format": "pdp"}, "Student GUID,Cohort,Contact", "{id},2020-21,{other}"),
        ({"format": "canvas_gradebook"}, "Student,ID,Final Score,Contact", "Lee,{id},70,{other}"),
        ({"format": "moodle_grades"}, "ID number,Course total (Real),Contact", "{id},70,{other}"),
        (
            {"format": "moodle_log_table"},
            "userid,courseid,eventname,timecreated,Contact",
            "{id},5,viewed,1727769600,{other}",
        ),
    ],
)
def test_an_id_in_a_column_that_is_not_loaded(exports, source, header, row):
    rows = [row.format(id=100 + n, other=f"ann.{letter}") for n, letter in enumerate("abcdef")]
    exports.write("export.csv", "\n".join([header, *rows]) + "\n")
    exports.load(source | {"path": "export.csv"})
    assert remaining(exports, "Ann.B", "BIO1", "70", "5") == ["100", "102", "103", "104", "105"]


def test_an_unread_id_follows_a_mapping_and_is_stored_only_as_a_hash(exports):
    exports.write("people.csv", "student_id,SSN,Password\n1,078-05-1120,hunter2\n2,219-09-9999,swordfish1\n")
    exports.write("ids.csv", "own,shared\n1,A\n2,B\n")
    mapping = {"path": "ids.csv", "from": "own", "to": "shared"}
    exports.load(table_of("students", path="people.csv", ignore=["SSN", "Password"], ids=mapping))
    assert remaining(exports, "078051120", "swordfish1") == ["B"]
    for file in exports.workspace.home.rglob("*.parquet"):
        assert not re.search("078-?05-?1120", pd.read_parquet(file).to_csv())


def test_canvas_addresses_and_a_oneroster_extension(exports):
    exports.write(
        "canvas/enrollments.tsv",
        "key.id\tvalue.user_id\tvalue.course_id\tvalue.type\n1\t1\t5\tStudentEnrollment\n2\t2\t5\tStudentEnrollment\n",
    )
    exports.write(
        "canvas/communication_channels.tsv",
        "key.id\tvalue.user_id\tvalue.path\tvalue.path_type\n9\t1\tann@home.example\temail\n",
    )
    exports.load({"format": "canvas_data", "path": "canvas/*.tsv"})
    assert remaining(exports, "ann@home.example") == ["2"]
    write_roster(exports)
    exports.write("roster/users.csv", "sourcedId,role,metadata.stateId\na,student,7001\nb,student,7002\n")
    exports.load(ONEROSTER)
    assert remaining(exports, "7001") == ["b"]


def test_an_ignored_address_finds_a_leaver_in_the_last_edition_and_in_the_audit(institution, sources):
    sources[0]["ignore"] = ["email"]
    (institution.folder / "out.csv").write_text("student_id\nS00001\ns2@uni.example\n")
    institution.set_policy(opt_outs=str(institution.folder / "out.csv"), protect=[])
    first = institution.run(sources, BY_TOWN)
    assert len(first.candidate.read("records")) == 58
    institution.publish(first)
    assert len(releases.audit(institution.workspace, student="s4@uni.example").disclosures) == 1
    institution.sources(students=pd.read_csv(sources[0]["path"]).drop(index=4))
    (institution.folder / "out.csv").write_text("student_id\nS00001\ns2@uni.example\ns4@uni.example\n")
    _, sent = institution.run(sources, BY_TOWN).candidate.read_linked("records")
    assert len(sent) == 48 and "S00004" not in set(sent)
