"""The sample university's course histories.

Planted: hidden ability, a hidden bent for numbers, programme and part-time status drive the choice of courses, grades
and leaving. No export shows them, so neither of campusgate's models is the true one.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from campusgate.sample.catalogue import PROGRAMMES, catalogue

CALENDAR = ["2021FA", "2022SP", "2022FA", "2023SP", "2023FA", "2024SP", "2024FA", "2025SP"]
ENTRY_SHARES = [0.35, 0.1, 0.3, 0.05, 0.1, 0.03, 0.07, 0]  # the later entrants are cut off by the export
GRADES, CUTS = np.array(["F", "D", "C", "B", "A"]), [-1.35, -0.95, -0.2, 0.7]
QUANTITATIVE = ["MAT", "CHE", "PHY", "CSC", "ECO"]
COURSES_TO_GRADUATE = 20


@dataclass(frozen=True)
class Transcripts:
    courses: pd.DataFrame
    student_terms: pd.DataFrame
    grades: pd.DataFrame  # rows of `enrollments`
    hidden: pd.DataFrame


def transcripts(students: pd.DataFrame, ability: np.ndarray, random: np.random.Generator) -> Transcripts:
    count, courses = len(students), catalogue()
    names, subject = courses["course"].to_numpy(), courses["subject"].to_numpy()
    needs = np.array([np.isin(names, text.split(";")) for text in courses["prerequisite"].fillna("")], dtype=np.float32)
    leaning = np.array(
        [
            sum(pull * (subject == name) for pull, name in zip((2.4, 1.7, 1.0), leans, strict=True))
            for _, leans in PROGRAMMES.values()
        ]
    )
    programme = _programmes((students["gender"] == "F").to_numpy(), random)
    part_time = random.random(count) < _chance(-1.2 + 0.16 * (students["age"].to_numpy() - 20))
    bent = random.normal(0, 0.45, count)
    ready_math = ability + bent + random.normal(0, 0.8, count) > -0.3
    ready_writing = ability - bent + random.normal(0, 0.8, count) > -0.7
    entry = random.choice(len(CALENDAR), count, p=ENTRY_SHARES)
    hidden = pd.DataFrame({"programme": np.array(list(PROGRAMMES))[programme], "part_time": part_time})

    credit, owed = np.zeros((2, count, len(names)), dtype=bool)
    here, gone = np.zeros((2, count), dtype=bool)
    term_rows, grade_rows = [], []
    for position, term in enumerate(CALENDAR):
        here |= (entry == position) | ((entry < position) & ~gone & (random.random(count) < 0.14))
        who = np.flatnonzero(here)
        load = np.where(part_time[who], 1 + random.binomial(2, 0.45, len(who)), 3 + random.binomial(3, 0.4, len(who)))
        appeal = courses["appeal"].to_numpy() + leaning[programme[who]] + 0.45 * courses["level"].to_numpy()
        appeal += 1.8 * owed[who] - 9 * credit[who] - 5.5 * (~credit[who] @ needs.T > 0)
        appeal -= 1.5 * np.outer(~ready_math[who], np.isin(subject, QUANTITATIVE) & (names != "MAT101"))
        ranked = np.argsort(-appeal - random.gumbel(size=appeal.shape), axis=1)[:, :6]
        row, place = np.nonzero(np.arange(6) < load[:, None])
        student, course = who[row], ranked[row, place]

        form = (0.75 * ability + random.normal(0, 0.3, count))[student] - courses["hardness"].to_numpy()[course]
        form += bent[student] * np.where(np.isin(subject, QUANTITATIVE), 1, -0.4)[course] + 0.25
        withdrew = random.random(len(student)) < _chance(-3 - 0.8 * form)
        grade = np.where(withdrew, "W", GRADES[np.digitize(form + random.normal(0, 0.65, len(form)), CUTS)])
        passed = ~np.isin(grade, ["W", "F"])
        credit[student, course] |= passed
        owed[student, course] = ~passed

        earned, lost = credit[who].sum(axis=1), np.bincount(row, ~passed, len(who)) / load
        transfers = random.random(len(who)) < _chance(-3.2 + 0.7 * ability[who]) * (earned >= 8)
        status = np.select([earned >= COURSES_TO_GRADUATE, transfers], ["graduated", "transferred"], "enrolled")
        ids = students["student_id"].to_numpy()
        readiness = {"ready_math": ready_math[who].astype(int), "ready_writing": ready_writing[who].astype(int)}
        term_rows.append(pd.DataFrame({"student_id": ids[who], "term": term, **readiness, "status": status}))
        grade_rows.append(
            pd.DataFrame({"student_id": ids[student], "term": term, "course": names[course], "grade": grade})
        )

        gone[who] = status != "enrolled"
        here[who] = ~gone[who] & (random.random(len(who)) > _chance(-2.6 + 3.2 * lost**2 + 0.7 * part_time[who]))
        ready_math |= credit[:, subject == "MAT"].any(axis=1)
        ready_writing |= credit[:, subject == "ENG"].any(axis=1)
        changes = who[random.random(len(who)) < 0.03 + 0.12 * lost]
        programme[changes] = random.integers(len(PROGRAMMES), size=len(changes))
    return Transcripts(
        courses=courses[["course", "subject", "prerequisite"]],
        student_terms=pd.concat(term_rows, ignore_index=True),
        grades=pd.concat(grade_rows, ignore_index=True).assign(credits=3),
        hidden=hidden,
    )


def _chance(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-log_odds))


def _programmes(female: np.ndarray, random: np.random.Generator) -> np.ndarray:
    tilt = np.array([{"Engineering": -0.8, "Nursing": 0.9}.get(name, 0) for name in PROGRAMMES])
    log_odds = np.log([share for share, _ in PROGRAMMES.values()]) + np.outer(2 * female - 1, tilt) / 2
    return (log_odds + random.gumbel(size=log_odds.shape)).argmax(axis=1)
