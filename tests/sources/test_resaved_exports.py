"""A system's export after a spreadsheet or a data frame has saved it again."""

import unicodedata

import pytest

from campusgate.checks.scan import scan_file
from campusgate.config.hierarchy import read_hierarchy
from campusgate.errors import BadInput
from tests.sources import test_brightspace as brightspace

LOG = "id,eventname,contextlevel,contextinstanceid,userid,courseid,anonymous,timecreated,realuserid\n"
ENROLMENTS = "key.id,value.user_id,value.course_id,value.type,value.workflow_state\n1,41,7,StudentEnrollment,active\n"
ROSTER = {
    "manifest": "propertyName,value\noneroster.version,1.1",
    "academicSessions": "sourcedId,title,type,startDate,endDate\nf,Fall,term,2024-09-01,2025-01-20\n"
    "s,Spring,term,2025-01-20,9999-12-31",
    "classes": 'sourcedId,classCode,termSourcedIds\nc,BIO,"f,s"',
    "lineItems": "sourcedId,classSourcedId,resultValueMax\ni,c,10",
}


def load_roster(exports, begins, results):
    files = ROSTER | {
        "enrollments": f"sourcedId,classSourcedId,userSourcedId,role,beginDate\n1,c,ann,student,{begins}",
        "results": "sourcedId,lineItemSourcedId,studentSourcedId,scoreStatus,score\n" + results,
    }
    for name, content in files.items():
        exports.write(f"set/{name}.csv", content + "\n")
    exports.load({"format": "oneroster", "path": "set"})
    return exports.rows("SELECT term, score FROM enrollments")


@pytest.mark.parametrize(
    "rows",
    [
        "1, viewed, 70, 5, 41, 7, 0, 1738591509, NULL\n2, viewed, 70, 5, 42, 7, 1, 1738591509, NULL\n",
        "1.0,viewed,70.0,5.0,41.0,7.0,0.0,1738591509,\n2.0,viewed,70.0,5.0,42.0,7.0,1.0,1738591509,\n",
    ],
    ids=["spaces", "floats"],
)
def test_a_log_with_spaces_or_with_whole_numbers_as_floats(exports, rows):
    exports.load({"format": "moodle_log_table", "path": exports.write("log.csv", LOG + rows)})
    assert exports.rows("SELECT student_id, course, item FROM activity") == [("41", "7", "5")]


def test_canvas_scores_with_decimal_commas_floats_and_worded_headers(exports):
    exports.write("dap/e.csv", ENROLMENTS)
    exports.write("dap/s.csv", "key.id;Value.Enrollment Id;Value.Course Score;Value.Final Score\n1;1.0;true;80,5\n")
    exports.load({"format": "canvas_data", "path": "dap"})
    assert exports.rows("SELECT student_id, score FROM enrollments") == [("41", 80.5)]


def test_canvas_enrolments_without_their_state_raise_a_doubt(exports):
    path = exports.write("e.csv", ENROLMENTS.replace(",value.workflow_state", "").replace(",active", ""))
    (doubt,) = exports.load({"format": "canvas_data", "path": path}).manifest.doubts
    assert "workflow_state" in doubt


def test_brightspace_results_with_decimal_commas_or_a_spreadsheets_error(exports):
    results = brightspace.RESULTS.replace(",", ";") + "2;7;1;40,5;100;21/02/2025;\n2;7;2;#VALUE!;100;21/02/2025;"
    brightspace.write(exports, "full", brightspace.FULL | {"GradeResults": results})
    exports.load(brightspace.SOURCE)
    assert exports.rows("SELECT student_id, score FROM enrollments WHERE score NOTNULL") == [("S1", 40.5)]
    assert exports.total("quarantined") == {"PointsNumerator is not a number": 1}


@pytest.mark.parametrize("begins", ["20/01/2025", "1/20/2025", "20 Jan 2025", "45677"])
def test_oneroster_dates_in_a_spreadsheets_spelling_still_choose_the_term(exports, begins):
    assert load_roster(exports, begins, "1,i,ann,fully graded,4") == [("Spring", 40)]


def test_oneroster_results_that_cannot_count_are_accounted_for(exports):
    results = "1,i,ann,fully graded,4\n2,i,ann,fully graded,#VALUE!\n3,gone,ann,fully graded,9"
    assert load_roster(exports, "2025-01-20", results) == [("Spring", 40)]
    assert exports.total("quarantined") == {"score is not a number": 1}
    assert exports.total("skipped") == {"its line item is deleted or unknown": 1}
    with pytest.raises(BadInput, match="dates: dmy"):
        load_roster(exports, "02/01/2025", results)


def test_rounded_ids_do_not_merge_students(exports):
    path = exports.write("e.csv", "student_id,course\n1.23457E+11,BIO\n1.23457E+11,CHE\n12E4,BIO\n")
    exports.load({"format": "table", "table": "enrollments", "path": path})
    assert exports.rows("FROM students") == [("12E4",)]
    assert exports.total("quarantined") == {"a spreadsheet has rounded student_id, as in 1.2E+11": 2}


@pytest.mark.parametrize("header", ["QUIZ: ONE (REAL)", "QUIZ: ONE\uff08Real\uff09"])
def test_a_moodle_item_in_other_case_or_brackets(exports, header):
    exports.load({"format": "moodle_grades", "path": exports.write("g.csv", f"ID number,{header}\nS1,7.5\n")})
    assert exports.rows("SELECT assessment, score FROM assessments") == [("QUIZ: ONE", 7.5)]


def test_the_test_student_is_known_without_its_name(exports):
    rows = f"ID,SIS Login ID,Section,Essay \uff085\uff09\n,,,20\n41,avale,A,9\n99,{'0f' * 20},A,20\n"
    exports.load({"format": "canvas_gradebook", "path": exports.write("g.csv", rows)})
    assert exports.rows("SELECT student_id, score FROM assessments") == [("41", 9)]


def test_a_row_of_dashes_below_the_header_is_no_student(exports):
    with pytest.raises(BadInput, match="units or a second header"):
        scan_file(exports.write("s.csv", "student_id,town,score\n,,-\n1,York,5\n2,York,6\n"), ["town"])


def test_a_hierarchy_is_spelled_as_the_exports_are(exports):
    path = exports.write("h.csv", unicodedata.normalize("NFD", "Génie\xa0civil;Ingénierie\nDroit;Droit\n"))
    assert read_hierarchy(path)["Génie civil"] == ("Génie civil", "Ingénierie", "*")
