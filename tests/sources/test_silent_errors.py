"""Exports on which a plausible reading would double, drop or change rows without a word."""

import pytest

from campusgate.errors import BadInput
from campusgate.sources.inspection import inspect
from tests.sources.test_lms_formats import MOODLE, change, moodle_row
from tests.sources.test_records_formats import roster_set
from tests.sources.test_scheduled_use import LOGS, log

ACTIVITY = {"format": "table", "table": "activity", "path": "in"}
STUDENTS = ACTIVITY | {"table": "students"}


def test_an_opt_out_may_name_a_deleted_login(exports):
    exports.write("in/a.json", [change(1, user_id=41, course_id=7, type="StudentEnrollment")])
    exports.write("in/b.json", [change(1, user_id=41, sis_user_id="S1", workflow_state="deleted")])
    assert exports.load({"format": "canvas_data", "path": "in"}).manifest.rows["enrollments"] == 1
    assert exports.rows("FROM enrollments", without=["S1"]) == []


def test_cumulative_files_of_days_count_once_and_an_unmapped_event_id_is_no_key(exports):
    first = "student_id,day,count,event_id\na,1,3,9\nb,1,1,9\n"
    exports.write("in/a.csv", first)
    exports.write("in/b.csv", first + "a,2,1,9\n")
    exports.load(ACTIVITY)
    assert exports.rows('SELECT sum("count") FROM activity') == [(5,)]


def test_a_download_that_names_no_course_still_overlaps(exports):
    page = moodle_row("13/02/25, 14:05", 41, "viewed the 'page' activity with course module id '8'.")
    exports.write("in/a.csv", MOODLE + page)
    exports.write("in/b.csv", MOODLE + page + moodle_row("14/02/25, 08:00", 41))
    assert exports.load({"format": "moodle_logs", "path": "in"}).manifest.rows["activity"] == 2


def test_undated_bulk_sets_are_doubted_and_terms_of_one_title_stay_apart(exports):
    files = {
        "enrollments": "classSourcedId,userSourcedId,role\ne1,,,k1,u1,student\ne2,,,k2,u1,student\n",
        "classes": "classCode,termSourcedIds\nk1,,,BIO,t1\nk2,,,BIO,t2\n",
        "academicSessions": "title\nt1,,,Fall\nt2,,,Fall\n",
    }
    roster_set(exports, "spring.zip", "bulk", **files)
    roster_set(exports, "fall.zip", "bulk", **files, courses="title\n")
    assert "last by name" in exports.load({"format": "oneroster", "path": "*.zip"}).manifest.doubts[0]
    assert exports.rows("SELECT term FROM enrollments") == [("t1",), ("t2",)]


def test_a_list_in_one_column_does_not_turn_another_into_thousands_and_missing_holds_for_json(exports):
    exports.write("in/a.csv", 'student_id,gpa,race\n1,3.250,"1,3"\n')
    exports.write("in/b.jsonl", [{"student_id": "2", "gpa": "UK"}])
    exports.load(STUDENTS | {"missing": "UK"})
    assert exports.rows("SELECT gpa FROM students") == [("3.250",), (None,)]


@pytest.mark.parametrize(
    ("source", "content", "words"),
    [
        (STUDENTS, "S0012345,Ada Vale,F\nS0012346,Bo Lund,M\n", "must name the columns"),
        (ACTIVITY, "student_id,time\n1,25/02/03\n1,25/02/04\n", "dates: ymd"),
    ],
)
def test_what_cannot_be_told_is_refused(exports, source, content, words):
    exports.write("in/a.csv", content)
    with pytest.raises(BadInput, match=words):
        exports.load(source)


def test_a_history_that_new_keys_leave_behind_is_pointed_out(exports):
    exports.write("logs/latest.csv", log(1))
    exports.load(LOGS)
    exports.write("logs/latest.csv", log(2))
    assert "1 earlier files" in exports.load(LOGS | {"time_zone": "Europe/Oslo"}).manifest.doubts[0]


@pytest.mark.parametrize(
    "content",
    [
        "Ada Vale,Grace,Student\nBo Lund,Kim,Student\n",
        "Ada Vale,Grace,ID\nBo Lund,Kim,TX\n",
        'Grace,Ada Vale,F\nKim,"1,250",M\nLee,"2,500",F\n',
        "Ada Vale,Grace,absent\nBo Lund,Kim,12\n",
        "Ada Vale,Grace,withheld\nBo Lund,Kim,12\nCy Moor,Lee,15\n",
        "Ada Vale,Grace,withheld,exempt\nBo Lund,Kim,12,3\n",
        "Ada,Grace,withheld,exempt,17\nBo,Kim,12,3,19\n",
    ],
)
@pytest.mark.parametrize(
    "keys",
    [{}, {"columns": {"grade": "grade"}}, {"ignore": "Name"}, {"table": "enrollments"}, {"format": "moodle_log_table"}],
)
def test_a_first_row_of_words_is_neither_shown_nor_taken_for_a_header(exports, content, keys):
    path = exports.write("in/a.csv", content)
    for read in (lambda: exports.load(STUDENTS | keys), lambda: inspect(path)):
        with pytest.raises(BadInput) as error:
            read()
        assert "Ada" not in str(error.value) and "Grace" not in str(error.value)


@pytest.mark.parametrize(
    "content", ["Geschlecht,Alter\nw,19\nm,22\n", "Note 1,Alter\n2.3,19\n1.7,22\n", "Ort,Alter\n" + "Bonn,19\n" * 20]
)
def test_unfamiliar_names_that_stand_out_are_a_header(exports, content):
    exports.write("in/a.csv", content)
    exports.load(STUDENTS)
    assert len(exports.rows('SELECT "Alter" FROM students')) == content.count("\n") - 1
    if content.startswith("Geschlecht"):
        assert exports.rows("SELECT Geschlecht FROM students") == [("m",), ("w",)]


@pytest.mark.parametrize(
    "last", ["2,New York", "2, New York", "2 ,New York", '2,"New York "', "2,New York ", " 2,New York"]
)
@pytest.mark.parametrize("ending", ["", "\n", "\n,\n", "\n , \n"])
def test_one_padded_cell_is_enough_to_be_trimmed(exports, last, ending):
    exports.write("in/a.csv", f"student_id,home\n1,New York\n{last}{ending}")
    exports.load(STUDENTS)
    assert exports.rows("SELECT student_id, home FROM students") == [("1", "New York"), ("2", "New York")]
    assert not exports.total("quarantined")


def test_a_catalogue_without_numbers_can_be_inspected(exports):
    (seen,) = inspect(exports.write("in/a.csv", "Course,Subject\nBIO 101,BIO\n"))
    assert [column.name for column in seen.columns] == ["Course", "Subject"]
