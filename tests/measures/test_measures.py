"""Measures against histories whose answers were worked out by hand, and against pandas on real data."""

import time
from datetime import date

import pandas as pd
import pytest

from campusgate.errors import BadInput
from campusgate.releases import stages

# North's exports run from Fall 2010 to Spring 2015. South's end in Spring 2013.
TERMS = {
    "earlier": ["2010FA", "2011SP"],
    "on_time": ["2011FA", "2012SP", "2012FA", "2013SP"],
    "too_slow": ["2011FA", "2012FA", "2013FA"],
    "left": ["2011FA", "2012SP"],
    "late_and_quick": ["2014FA", "2015SP"],
    "second_degree": ["2012FA"],
    "south_earlier": ["2010FA"],
    "south_followed": ["2011FA", "2012FA", "2013SP"],
    "south_late": ["2012FA", "2013SP"],
}
DEGREES = [
    ("on_time", "2013SP"),
    ("on_time", "2013SP"),
    ("too_slow", "2013FA"),
    ("late_and_quick", "2015SP"),
    ("second_degree", "2011SP"),
    ("south_followed", "2013SP"),
    ("south_late", "2015SP"),
]
HISTORIES = {
    "students": [
        {"student_id": name, "institution": "South" if "south" in name else "North", "gender": "F"} for name in TERMS
    ],
    "student_terms": [
        {"student_id": name, "term": term, "gpa": 1.5 + at, "hours": 12, "programme": "140101" if at else "040201"}
        for name, terms in TERMS.items()
        for at, term in enumerate(terms)
    ],
    "degrees": [{"student_id": name, "term": term} for name, term in DEGREES],
}
COURSEWORK = {
    "enrollments": {
        "student_id": ["a", "b", "c", "d"],
        "term": "2024FA",
        "course": ["long", "long", "short", "unlogged"],
        "credits": [3, 4, 3, 3],
        "passed": [1, 0, 1, None],
    },
    "activity": {
        "student_id": ["a", "a", "a", "a", "a", "b", "c"],
        "term": "2024FA",
        "course": ["long"] * 6 + ["short"],
        "day": [-1, 0, 6, 13, 14, 3, 6],
        "activity_type": ["forum"] * 5 + ["quiz", "forum"],
        "count": [100, 1, 2, 4, 200, 8, 16],
    },
    "assessments": {
        "student_id": ["a", "a", "a", "b", "c"],
        "term": "2024FA",
        "course": ["long"] * 4 + ["short"],
        "assessment": ["essay", "essay", "quiz", "exam", "quiz"],
        "day": [2, 5, 13, 14, 3],
        "score": [10, 60, 81, 50, 70],
    },
}


def values(context, column, table="students"):
    with context.connect() as connection:
        return dict(connection.execute(f"SELECT student_id, {column} FROM {table} WHERE {column} NOTNULL").fetchall())


def test_entry_graduation_and_retention_have_values_only_where_the_exports_reach(requested):
    context = requested(
        HISTORIES,
        {
            "year": {"entry": "year"},
            "began": {"entry": "term"},
            "done": {"graduated_within": 2},
            "back": {"retained_after": 1},
            "early_hours": {"total": "hours", "within_years": 2},
        },
    )
    followed = ["on_time", "too_slow", "left", "south_followed"]
    assert values(context, "year") == dict.fromkeys(followed, "2011") | {"late_and_quick": "2014", "south_late": "2012"}
    assert values(context, "began")["left"] == "2011-4 Fall"
    assert values(context, "done") == dict(zip(followed, "1001", strict=True))
    assert values(context, "back") == dict(zip(followed, "1101", strict=True))
    assert values(context, "early_hours") == dict(zip(followed, ["48", "24", "24", "36"], strict=True))


def test_a_dataset_can_say_that_its_first_term_holds_entrants(requested):
    context = requested(HISTORIES, {"year": {"entry": "year"}}, dataset={"coverage": {"begins_with_entrants": True}})
    assert values(context, "year")["earlier"] == "2010"


def test_sql_reads_numbers_as_numbers_and_codes_as_text_and_where_can_use_it(requested):
    measures = {
        "last_gpa": {"last": "gpa"},
        "first_programme": {"first": "programme"},
        "last_programme": {"last": "programme"},
        "strong": {"sql": "last_programme LIKE '14%' AND last_gpa > 3 AND left(first_programme, 2) = '04'"},
    }
    release = {"kind": "records", "table": "students", "quasi_identifiers": ["institution"], "where": {"strong": 1}}
    context = requested(HISTORIES, measures, release=release)
    with context.connect() as connection:
        chosen = connection.execute(context.row_query("students").chosen(connection, ["last_gpa"])).fetchall()
    assert dict(chosen) == {"on_time": "4.5", "too_slow": "3.5", "south_followed": "3.5"}


def test_a_student_who_opted_out_shapes_no_measure(requested, tmp_path):
    measures = {"done": {"graduated_within": 3}, "everyone": {"sql": "count(*) OVER ()"}}
    assert values(requested(HISTORIES, measures), "done")["left"] == "0"
    # This student's rows alone carried North's exports past 2013.
    (tmp_path / "out.txt").write_text("late_and_quick\n")
    context = requested(HISTORIES, measures, policy={"opt_outs": str(tmp_path / "out.txt")})
    assert values(context, "done") == {}
    assert set(values(context, "everyone").values()) == {"8"}


def test_coursework_is_zero_only_where_the_class_is_covered(requested):
    context = requested(
        COURSEWORK,
        {
            "forum": {"activity": "forum", "weeks": [1, 2]},
            "clicks": {"activity": "all", "weeks": [1, 2], "weekly": True},
            "early": {"assessments": "mean", "until_week": 2},
            "handed_in": {"assessments": "count", "until_week": 2},
            "earned": {"credits": "earned"},
            "quiet": {"sql": "forum = 0"},
        },
    )
    assert values(context, "forum", "enrollments") == {"a": "7", "b": "0"}
    assert values(context, "clicks_week_1", "enrollments") == {"a": "3", "b": "8", "c": "16"}
    assert values(context, "clicks_week_2", "enrollments") == {"a": "4", "b": "0"}
    assert values(context, "early", "enrollments") == {"a": "70.5"}
    assert values(context, "handed_in", "enrollments") == {"a": "2", "b": "0"}
    assert values(context, "quiet", "enrollments") == {"a": "0", "b": "1"}
    assert values(context, "earned") == {"a": "3", "b": "0", "c": "3"}


@pytest.mark.parametrize(
    ("tables", "measures", "message"),
    [
        (HISTORIES, {"institution": {"first": "programme"}}, "have a column of this name"),
        (HISTORIES, {"x": {"first": "gap"}}, "no column 'gap'"),
        (HISTORIES, {"x": {"sql": "institution::INTEGER"}}, r"failed on some row \(ConversionException\). Convert"),
        (HISTORIES, {"x": {"sql": "1; SELECT 2"}}, "cannot be run"),
        (COURSEWORK, {"x": {"activity": "froum"}}, "no activity has the type 'froum'"),
        (COURSEWORK, {"x": {"graduated_within": 6}}, "hold no degrees"),
    ],
)
def test_a_measure_that_cannot_be_worked_out_says_why(requested, tables, measures, message):
    with pytest.raises(BadInput, match=message):
        values(requested(tables, measures), "x")


def test_the_policys_sql_reads_no_file(requested, tmp_path):
    (tmp_path / "note.txt").write_text("private")
    context = requested(HISTORIES, {"x": {"sql": f"(SELECT content FROM read_text('{tmp_path / 'note.txt'}'))"}})
    with pytest.raises(BadInput, match="disabled by configuration"):
        values(context, "x")


def real_context(institution, sources, measures):
    institution.set_policy(datasets={"real": {"sources": sources, "measures": measures}})
    spec = institution.spec(None, {"kind": "records", "quasi_identifiers": ["race"]}, dataset="real")
    release = stages.request(spec, institution.workspace)
    stages.ingest(release)
    return release.context()


@pytest.mark.slow
def test_six_year_graduation_on_midfield_equals_a_pandas_twin(institution, real_data):
    folder = real_data / "midfield"
    files = {"students": "student", "student_terms": "term", "degrees": "degree"}
    sources = [
        {"format": "table", "table": table, "path": str(folder / f"{name}.csv.gz"), "terms": "midfield"}
        | {"columns": {"student_id": "mcid"} | ({"term": "term_degree"} if table == "degrees" else {})}
        for table, name in files.items()
    ]
    measures = {
        "entry_year": {"entry": "year"},
        "graduated": {"graduated_within": 6},
        "retained": {"retained_after": 1},
        "first_gpa": {"first": "gpa_term"},
        "first_programme": {"first": "cip6"},
        "stem": {"sql": "first_programme LIKE '14%'"},
    }
    context = real_context(institution, sources, measures)
    started = time.process_time()
    with context.connect() as connection:
        ours = connection.execute("SELECT student_id, entry_year::INTEGER y, graduated::INTEGER g FROM students").df()
    print(f"The measures took {time.process_time() - started:.2f} s of CPU")

    terms = pd.read_csv(folder / "term.csv.gz", usecols=["mcid", "term", "institution"])
    twin = terms.groupby("mcid").agg(entry=("term", "min"), institution=("institution", "first"))
    twin = twin.join(terms.groupby("institution")["term"].agg(["min", "max"]), on="institution")
    twin["degree"] = pd.read_csv(folder / "degree.csv.gz").groupby("mcid")["term_degree"].min()
    twin = twin[(twin["entry"] > twin["min"]) & ~(twin["degree"] < twin["entry"])]
    twin["y"] = twin["entry"] // 10 + (twin["entry"] % 10 > 1)
    # The two halves of a summer are one term.
    deadline = twin["entry"] // 10 * 10 + (twin["entry"] % 10).clip(upper=4) + 60
    first_missing = twin["institution"].map({"Institution B": 20183, "Institution C": 20161, "Institution J": 20101})
    twin["g"] = (twin["degree"] < deadline).astype(float).where(deadline <= first_missing)
    ours = ours.set_index("student_id").dropna(subset="y").sort_index()
    pd.testing.assert_frame_equal(ours.astype(float), twin[["y", "g"]].astype(float), check_names=False)
    # B ends in Fall 2018, which follows up those who entered in Spring 2013.
    last_rated = twin.dropna(subset="g").groupby("institution")["y"].max()
    assert last_rated.to_dict() == {"Institution B": 2013, "Institution C": 2010, "Institution J": 2004}


@pytest.mark.slow
def test_early_forum_clicks_on_oulad_equal_a_pandas_twin(institution, real_data):
    folder = real_data / "oulad"
    measures = {"forum_early": {"activity": "forum", "weeks": [1, 4]}}
    context = real_context(institution, [{"format": "oulad", "path": str(folder)}], measures)
    with context.connect() as connection:
        ours = connection.execute("SELECT course, sum(forum_early::INTEGER) FROM enrollments GROUP BY 1").fetchall()
    sites = pd.read_csv(folder / "vle.csv.gz").query("activity_type == 'forumng'")["id_site"]
    clicks = pd.read_csv(folder / "studentVle.csv.gz", usecols=["code_module", "id_site", "date", "sum_click"])
    early = clicks[clicks["id_site"].isin(sites) & clicks["date"].between(0, 27)]
    assert dict(ours) == early.groupby("code_module")["sum_click"].sum().to_dict()


def test_a_few_stray_rows_do_not_stretch_the_exports(requested):
    rows = [(f"old{at}", term) for at in range(100) for term in ("2010FA", "2011FA")]
    rows += [("new", "2011FA"), ("old0", "1995FA"), ("old1", "2012FA")]
    terms = pd.DataFrame(rows, columns=["student_id", "term"])
    context = requested({"student_terms": terms}, {"year": {"entry": "year"}, "back": {"retained_after": 1}})
    assert values(context, "year") == {"new": "2011"}
    assert values(context, "back") == {}


def test_activity_is_measured_where_the_exports_list_no_enrolments(requested):
    log = {"student_id": ["a", "a", "b"], "day": [0, 1, 2], "activity_type": ["Forum", "Forum", "Quiz"]}
    context = requested({"students": {"student_id": ["a", "b"]}, "activity": log}, {"posts": {"activity": "forum"}})
    with context.connect() as connection:
        assert dict(connection.execute("SELECT student_id, posts FROM enrollments").fetchall()) == {"a": "2", "b": "0"}


def test_a_weekly_measure_among_the_columns_stands_for_all_its_weeks(requested):
    tables = {"activity": {"student_id": ["a", "b"], "day": [0, 20]}}
    release = {"kind": "synthetic", "table": "enrollments", "columns": ["course", "Clicks"]}
    weekly = {"clicks": {"activity": "all", "weeks": [1, 2], "weekly": True}}
    assert requested(tables, weekly, release=release).spec.release.columns == [
        "course",
        "clicks_week_1",
        "clicks_week_2",
    ]
    with pytest.raises(BadInput, match="listed twice"):
        requested(tables, weekly, release=release | {"columns": ["clicks", "clicks_week_2"]})


def test_advance_registrations_do_not_make_a_cohort_look_as_if_it_had_left(requested):
    year = date.today().year
    rows = [(f"s{at}", f"{term}FA") for at in range(100) for term in (year - 1, year)]
    rows += [(f"s{at}", f"{year + 1}FA") for at in range(40)]
    terms = pd.DataFrame(rows, columns=["student_id", "term"])
    whole_cohorts = {"coverage": {"begins_with_entrants": True}}
    context = requested({"student_terms": terms}, {"back": {"retained_after": 2}}, dataset=whole_cohorts)
    assert values(context, "back") == {}


def test_an_export_from_r_has_empty_cells_where_it_says_na(requested):
    students = {"student_id": ["a", "b"], "sat": ["NA", "610"], "pell": ["TRUE", "NA"], "region": ["NA", "EU"]}
    enrollments = {"student_id": ["a", "b"], "score": ["NA", "NaN"], "passed": ["NA", "TRUE"]}
    with requested({"students": students, "enrollments": enrollments}).connect() as connection:
        found = connection.execute("SELECT sat, pell, region, score, passed FROM students NATURAL JOIN enrollments")
        assert set(found.fetchall()) == {(None, "TRUE", "NA", None, None), ("610", None, "EU", None, True)}
