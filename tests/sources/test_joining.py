from datetime import datetime

import pytest

from campusgate.errors import BadInput
from campusgate.sources.opt_outs import read_opt_outs
from campusgate.warehouse.terms import ordered_terms


@pytest.fixture
def table(exports):
    def table(table, content, name=None, **settings):
        return {"format": "table", "table": table, "path": exports.write(name or f"{table}.csv", content)} | settings

    return table


def test_files_about_the_same_students_join_and_a_disagreement_is_told(exports, table):
    exports.load(
        table("students", "student_id,gender\n007,F\n008,M\n"),
        table("students", "Student ID,Gender,score\n7,F,9\n8.0,F,3\n", "results.csv", grades={"pass_score": 5}),
    )
    assert exports.rows("SELECT student_id, gender, passed FROM students") == [
        ("007", "F", "true"),
        ("008", "M", "false"),
    ]
    assert "disagree about 1 rows of students" in exports.snapshot.manifest.doubts[0]


def test_files_of_one_source_that_disagree_stay_apart_for_the_quality_gate(exports, table):
    table("students", "student_id,gender\n1,F\n2,F\n", "a1.csv")
    exports.load(table("students", "student_id,gender\n1,F\n2,M\n", "a2.csv") | {"path": "a*.csv"})
    assert exports.rows("FROM students") == [("1", "F"), ("2", "F"), ("2", "M")]


def test_an_lms_log_joins_the_registrars_tables(exports, table):
    log = "id,eventname,userid,courseid,timecreated\n" + "".join(
        f"{at},x,{user},{course},1738591509\n"
        for at, (user, course) in enumerate([(41, 7), (42, 7), (43, 7), (5, 7), (41, 8)])
    )
    ids = {"path": exports.write("ids.csv", "moodle,banner\n41,S1\n42,S2\n43,S3\n"), "from": "moodle", "to": "banner"}
    exports.load(
        table("enrollments", "student_id,term,course\nS1,T1,BIO\nS2,T2,BIO\n"),
        {"format": "moodle_log_table", "path": exports.write("log.csv", log), "ids": ids, "courses": {"7": "BIO"}},
    )
    assert exports.rows("SELECT student_id, term, course FROM activity") == [("S1", "T1", "BIO"), ("S2", "T2", "BIO")]
    assert exports.total("skipped") == {
        "not in the id mapping": 1,
        "not in enrollments": 1,
        "in a course that has no enrolments": 1,
    }
    assert [(match.people, match.matched) for match in exports.snapshot.manifest.matches] == [(4, 3), (3, 2)]
    for named in ("41", "s1"):
        assert exports.rows("SELECT student_id FROM activity UNION FROM students", without=[named]) == [("S2",)]


@pytest.mark.parametrize(
    "listed",
    [
        "1234\n",
        "student_id\n0001234\n",
        "1234.0\n",
        "1234 Ada Vale\n",
        "'001234\n",
        "Opt-outs\n\nName,Student ID\nAda,1234\n",
        "\ufeff1234",
    ],
)
def test_an_opt_out_finds_its_student_however_it_was_saved(exports, table, listed):
    exports.load(table("students", "student_id\n001234\n012340\n"))
    assert exports.rows("FROM students", without=read_opt_outs(exports.write("out.csv", listed))) == [("012340",)]


@pytest.mark.parametrize(
    "listed",
    ["", "1.23E+11\n", "1\n2\n3,4\n", "1,2,3\n", "name,student_id\nAda,\n", "student_id,name\n1,Ada\n2,Bo,x\n3,Cy\n"],
)
def test_a_list_of_opt_outs_that_might_miss_someone_is_refused(exports, listed):
    with pytest.raises(BadInput):
        read_opt_outs(exports.write("out.csv", listed))


@pytest.mark.parametrize(
    ("terms", "codes"),
    [
        ("banner_ending_year", "202510 202520"),
        ("banner_starting_year", "202410 202420"),
        ("peoplesoft_1357", "2247 2253"),
        ("seasons", "FA24 Spring-2025"),
        ({"year": "starting", "suffixes": {"1": "Fall", "3": "Spring"}}, "20241 20243"),
    ],
)
def test_declared_term_codes_decode_and_sort(exports, table, terms, codes):
    rows = "".join(f"1,{code}\n" for code in [*codes.split(), "999999"])
    with exports.load(table("student_terms", "student_id,term\n" + rows, terms=terms)).connect() as connection:
        assert ordered_terms(connection, []) == ["2024-4 Fall", "2025-2 Spring"]
    assert sum(exports.total("quarantined").values()) == 1


def test_grades_mean_nothing_until_a_scale_is_declared(exports, table):
    source = table("enrollments", "student_id,grade\n1,b+\n2,D\n3,W\n4,AU\n5,\n")
    query = "SELECT student_id, grade, grade_points, passed, withdrew FROM enrollments"
    exports.load(source)
    assert {row[2:] for row in exports.rows(query)} == {(None, None, None)}
    exports.load(source | {"grades": {"preset": "us_letter", "failed": ["D"]}})
    assert exports.rows(query) == [
        ("1", "b+", 3.3, True, False),
        ("2", "D", 1.0, False, False),
        ("3", "W", None, False, True),
        ("4", "AU", None, None, False),
        ("5", None, None, None, None),
    ]


@pytest.mark.parametrize(
    "spelled",
    [
        *("2025-02-13 14:05", "2025-02-13T20:05:00Z", "2025-02-13T21:05+01:00", "1739477100", "1739477100000"),
        *("13/02/25 14:05", "13.2.2025 14:05:00", "2/13/2025 2:05 PM", "13-Feb-25 14:05", "February 13, 2025 2:05 PM"),
        *("2025/02/13 14:05", "45701.586805556"),
    ],
)
def test_times_in_any_spelling(exports, table, spelled):
    exports.load(table("activity", f'student_id,time\n1,"{spelled}"\n', time_zone="America/Chicago"))
    assert exports.rows("SELECT time FROM activity") == [(datetime(2025, 2, 13, 14, 5),)]


def test_numbers_are_never_rounded_or_invented(exports, table):
    exports.load(
        table("activity", "student_id,day,count\n1,1.5,1\n1,2.0,1\n1,,1\n"),
        table("enrollments", "student_id,score\n1,inf\n"),
    )
    assert exports.rows("SELECT day FROM activity") == [(2,)]
    assert len(exports.total("quarantined")) == 3
