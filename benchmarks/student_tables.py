"""Public and simulated tables of students, each with regressions that no synthesiser is told of."""

from pathlib import Path

import duckdb
import numpy as np
import pandas as pd


def midfield(data: Path) -> tuple[pd.DataFrame, list[str]]:
    """Entrants up to 2009, with 14 columns."""
    folder = data / "midfield"
    table = duckdb.sql(
        f"""WITH first AS (
            FROM read_csv('{folder}/term.csv.gz', types={{cip6: VARCHAR}})
            QUALIFY row_number() OVER (PARTITION BY mcid ORDER BY term, cip6) = 1
        )
        SELECT race, sex, student.institution, transfer, age_desc, us_citizen, sat_math, sat_verbal, act_comp,
            term // 10 AS entry_year, 'F' || left(cip6, 2) AS field, hours_term, gpa_term,
            (mcid IN (SELECT mcid FROM '{folder}/degree.csv.gz'))::INTEGER AS graduated
        FROM '{folder}/student.csv.gz' AS student JOIN first USING (mcid) WHERE term < 20100 ORDER BY mcid"""
    ).df()
    table = table.astype(dict.fromkeys(table.select_dtypes("number"), float))
    return table.astype({"us_citizen": "str"}), [
        "graduated ~ sex + race + gpa_term + transfer + institution",
        "gpa_term ~ sex + race + sat_math + sat_verbal",
        "hours_term ~ sex + transfer + age_desc + entry_year + gpa_term",
    ]


def oulad(data: Path) -> tuple[pd.DataFrame, list[str]]:
    """One course for each student, with four weeks' clicks by type: 19 columns."""
    folder = data / "oulad"
    kinds = ["forumng", "homepage", "oucontent", "quiz", "resource", "subpage", "url"]
    sums = ", ".join(f"sum(sum_click) FILTER (activity_type = '{kind}') AS {kind}" for kind in kinds)
    table = duckdb.sql(
        f"""WITH clicks AS (
            SELECT id_student, used.code_module, used.code_presentation, {sums}, count(DISTINCT date) AS days
            FROM '{folder}/studentVle.csv.gz' AS used JOIN '{folder}/vle.csv.gz' USING (id_site)
            WHERE date BETWEEN 0 AND 27 GROUP BY ALL
        )
        SELECT code_module, code_presentation, gender, region, highest_education, imd_band, age_band,
            num_of_prev_attempts, studied_credits, disability::VARCHAR AS disability,
            {", ".join(f"coalesce({name}, 0)::INTEGER AS {name}" for name in [*kinds, "days"])},
            (final_result IN ('Pass', 'Distinction'))::INTEGER AS passed
        FROM '{folder}/studentInfo.csv.gz' LEFT JOIN clicks USING (id_student, code_module, code_presentation)
        QUALIFY row_number() OVER (PARTITION BY id_student ORDER BY code_presentation, code_module) = 1
        ORDER BY id_student"""
    ).df()
    return table, [
        "passed ~ gender + highest_education + disability + age_band + np.log1p(homepage) + num_of_prev_attempts",
        "np.log1p(forumng) ~ gender + age_band + code_module + studied_credits",
        "passed ~ days + quiz + oucontent + forumng + studied_credits + gender",
    ]


def uci(data: Path) -> tuple[pd.DataFrame, list[str]]:
    """The 649 students of Portuguese, with 33 columns."""
    return pd.read_csv(data / "uci_student" / "student-por.csv", sep=";"), [
        "G3 ~ sex + age + studytime + failures + higher + school",
        "G3 ~ G1 + G2 + absences",
        "absences ~ sex + Dalc + goout + address + Medu",
    ]


def adult(data: Path) -> tuple[pd.DataFrame, list[str]]:
    """Census records, with 9 columns."""
    table = pd.read_csv(data / "adult" / "adult.csv", sep=";").rename(columns=lambda name: name.replace("-", "_"))
    table["rich"] = (table.pop("salary_class") == ">50K").astype(int)
    return table, ["rich ~ sex + age + race", "age ~ sex + marital_status + rich", "rich ~ age + workclass + sex"]


def lalonde(data: Path) -> tuple[pd.DataFrame, list[str]]:
    """614 workers, with 9 columns. Earnings are skewed, and often 0."""
    return pd.read_csv(data / "lalonde" / "lalonde.csv").drop(columns="id"), [
        "re78 ~ treat + age + educ + race + married + re74 + re75",
        "treat ~ age + educ + race + married + nodegree + re74",
    ]


def moodle(data: Path) -> tuple[pd.DataFrame, list[str]]:
    """130 students' marks, with 17 columns: fewer students than a release needs."""
    people, marks = (pd.read_excel(data / "moodle_course" / f"{name}.xlsx") for name in ("Demographics", "Results"))
    table = people[["user", "Gender", "Location", "Employment"]].fillna("None").merge(marks).drop(columns="user")
    table = table.rename(columns=lambda name: name.replace(".", "_"))
    return table, [
        "Final_grade ~ Gender + Location + Grade_Theory",
        "Grade_Theory ~ Gender + Grade_SNA_1 + Grade_Review",
    ]


def wide(_: Path) -> tuple[pd.DataFrame, list[str]]:
    """8,000 simulated students, with 200 columns: survey answers, zero-heavy counts and marks with gaps."""
    random = np.random.default_rng(0)
    count = 8000
    traits = random.normal(size=(count, 6))
    columns = {"sex": np.where(traits[:, 0] > 0, "F", "M"), "passed": 1 * (traits[:, 1] > random.logistic(size=count))}
    for at in range(66):
        lean = traits @ random.normal(0, 0.35, (6, 3)) + random.normal(size=(count, 3))
        columns[f"answer{at}"] = np.digitize(lean[:, 0], [-1.5, -0.5, 0.3, 1.2]) + 1
        columns[f"clicks{at}"] = (np.exp(1 + lean[:, 1]) * (random.random(count) < 0.7)).astype(int)
        columns[f"mark{at}"] = np.where(random.random(count) < 0.1, np.nan, (65 + 10 * lean[:, 2]).clip(0, 100).round())
    # The mean error of two regressions would swing from 0.7 to 1.3 by the luck of the draw.
    formulas = []
    for _pair in range(20):
        a, b, c, d, e = random.choice(66, 5, replace=False)
        formulas.append(f"passed ~ sex + mark{a} + mark{b} + answer{c} + answer{d} + np.log1p(clicks{e})")
        formulas.append(f"mark{a} ~ sex + mark{c} + mark{d} + answer{e} + np.log1p(clicks{b})")
    return pd.DataFrame(columns), formulas


def codes(_: Path) -> tuple[pd.DataFrame, list[str]]:
    """40,000 simulated applicants from 3,000 schools, each in one county, with two dates."""
    random = np.random.default_rng(0)
    count = 40_000
    appeal = 1 / (np.arange(3000) + 200)
    school = random.choice(3000, count, p=appeal / appeal.sum())
    ability = random.normal(0, 0.3, 3000)[school] + random.normal(size=count)
    applied = pd.Timestamp("2024-09-01") + pd.to_timedelta(random.gamma(4, 25 * np.exp(-ability / 8)).round(), "D")
    table = pd.DataFrame(
        {
            "school": [f"S{number:04d}" for number in school],
            "county": [f"county {number % 12}" for number in school],
            "sex": random.choice(["F", "M"], count),
            "applied": applied,
            "decided": applied + pd.to_timedelta(random.integers(7, 60, count), "D"),
            "gpa": (3 + 0.5 * ability).clip(0, 4).round(2),
            "admitted": 1 * (ability > random.logistic(size=count)),
        }
    )
    return table, ["admitted ~ sex + gpa + county", "gpa ~ sex + admitted"]


TABLES = {table.__name__: table for table in (midfield, oulad, uci, adult, lalonde, moodle, wide, codes)}
