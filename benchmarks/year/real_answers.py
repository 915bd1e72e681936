"""The tables that each recipient would have made from the raw exports, with pandas and none of campusgate."""

from pathlib import Path

import pandas as pd

ENROLMENT = ["code_module", "code_presentation", "id_student"]
# MIDFIELD's term 20141 is the fall of 2014–15, 20143 its spring, and 20144 to 20146 its summer.
SUMMER = 4
FIRST_MISSING_TERM = {"Institution B": 20183, "Institution C": 20161, "Institution J": 20101}


def entrants(exports: Path, before_term: int) -> pd.DataFrame:
    """MIDFIELD's students, with their first field and GPA, and whether they graduated within six years."""
    students = pd.read_csv(exports / "student.csv", low_memory=False).set_index("mcid")
    terms = pd.read_csv(exports / "term.csv", dtype={"cip6": str}).sort_values("term")
    first = terms.drop_duplicates("mcid").set_index("mcid").reindex(students.index)
    degree = pd.read_csv(exports / "degree.csv").groupby("mcid")["term_degree"].min().reindex(students.index)
    entry = first["term"]
    deadline = entry // 10 * 10 + (entry % 10).clip(upper=SUMMER) + 60
    is_entrant = (entry > entry.groupby(students["institution"]).transform("min")) & ~(degree < entry)
    is_followed = deadline <= students["institution"].map(FIRST_MISSING_TERM).clip(upper=before_term)
    graduated = (degree < deadline).astype(float).where(is_entrant & is_followed)
    return students.assign(field=first["cip6"].str[:2], first_gpa=first["gpa_term"], graduated=graduated)


def clicks(oulad: Path) -> pd.DataFrame:
    """OULAD's log, with each site's type."""
    types = pd.read_csv(oulad / "vle.csv.gz").set_index("id_site")["activity_type"].astype("category")
    log = pd.read_csv(oulad / "studentVle.csv.gz", dtype=dict.fromkeys(ENROLMENT[:2], "category"))
    return log.assign(activity_type=log["id_site"].map(types))


def enrolments(oulad: Path, log: pd.DataFrame) -> pd.DataFrame:
    """OULAD's enrolments, with what each did in the first weeks."""
    rows = pd.read_csv(oulad / "studentInfo.csv.gz").set_index(ENROLMENT)
    rows["passed"] = rows["final_result"].isin(["Pass", "Distinction"]).astype(int)

    def each(events: pd.DataFrame, column: str, how: str) -> pd.Series:
        return events.groupby(ENROLMENT, observed=True)[column].agg(how).reindex(rows.index, fill_value=0)

    window = log[log["date"] < 28].assign(week=lambda events: events["date"] // 7)
    four_weeks = window[window["date"] >= 0]
    rows["early_clicks"] = each(four_weeks, "sum_click", "sum")
    rows["forum_early"] = each(four_weeks[four_weeks["activity_type"] == "forumng"], "sum_click", "sum")
    rows["sessions"] = each(window, "sum_click", "size")
    rows["active_weeks"] = each(window, "week", "nunique")
    rows["clicks_quiz"] = each(window[window["activity_type"] == "quiz"], "sum_click", "sum")
    results = pd.read_csv(oulad / "studentAssessment.csv.gz").merge(pd.read_csv(oulad / "assessments.csv.gz"))
    rows["mean_score"] = results[results["date_submitted"] < 84].groupby(ENROLMENT)["score"].mean()
    return rows.reset_index()


def course(folder: Path) -> pd.DataFrame:
    """The 130 students of the Moodle course, with their grades and forum events."""
    people, results, events = (
        pd.read_excel(folder / f"{name}.xlsx", engine="calamine") for name in ("Demographics", "Results", "Events")
    )
    rows = people.merge(results).rename(columns={"Final_grade": "grade"})
    forum_events = events.loc[events["Component"] == "Forum", "user"].value_counts()
    return rows.assign(forum_events=rows["user"].map(forum_events).fillna(0))
