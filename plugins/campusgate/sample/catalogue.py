"""The sample university's 113 courses."""

import numpy as np
import pandas as pd

# subject: courses
SUBJECTS = {
    "MAT": 12, "ENG": 10, "BIO": 10, "CHE": 8, "PHY": 7, "CSC": 10, "BUS": 10,
    "ECO": 6, "PSY": 8, "SOC": 6, "HIS": 8, "ART": 9, "NUR": 9,
}  # fmt: skip
NEEDS_MATHEMATICS = {"CHE102": "MAT101", "PHY101": "MAT101", "CSC103": "MAT102", "ECO103": "MAT101"}
# programme: (share of students, the subjects that it leans on, most first)
PROGRAMMES = {
    "Science": (0.18, ["BIO", "CHE", "MAT"]),
    "Engineering": (0.16, ["MAT", "CSC", "PHY"]),
    "Business": (0.22, ["BUS", "ECO", "MAT"]),
    "Social science": (0.18, ["PSY", "SOC", "HIS"]),
    "Arts": (0.12, ["ART", "ENG", "HIS"]),
    "Nursing": (0.14, ["NUR", "BIO", "PSY"]),
}


def catalogue() -> pd.DataFrame:
    """The same for every seed. `appeal`, `hardness` and `level` are hidden."""
    random, rows = np.random.default_rng(113), []
    for subject, count in SUBJECTS.items():
        levels: list[int] = []
        for number in range(count):
            course, follows = f"{subject}{101 + number}", number == 1 or (number > 0 and random.random() < 0.7)
            before = int(random.integers(max(number - 3, 0), number)) if follows else None
            levels.append(0 if before is None else levels[before] + 1)
            needs = [] if before is None else [f"{subject}{101 + before}"]
            needs += [NEEDS_MATHEMATICS[course]] if course in NEEDS_MATHEMATICS else []
            general = 1.6 * (course in {"MAT101", "ENG101", "ENG102", "PSY101", "HIS101"})
            appeal = random.normal(0.7 * (number == 0) + general, 0.5)
            hardness = random.normal(0.35 * (subject in {"MAT", "CHE", "PHY"}), 0.3)
            rows.append((course, subject, ";".join(needs) or None, levels[-1], appeal, hardness))
    return pd.DataFrame(rows, columns=["course", "subject", "prerequisite", "level", "appeal", "hardness"])
