"""MIDFIELD's entrants as one table, and the finding that files of it once got wrong."""

from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.formula.api as models

ENTRANTS = ["sex", "race", "institution", "entry_year", "sat_math", "first_gpa"]
BY_FIELD = ["field", "race", "sex"]


def midfield(folder: Path) -> pd.DataFrame:
    """A row for each student who entered by 2010, with their first term and whether they graduated in six years."""
    students, terms, degrees = (
        pd.read_csv(folder / f"{name}.csv.gz", dtype=str).set_index("mcid") for name in ("student", "term", "degree")
    )
    first = terms.sort_values("term").groupby("mcid").head(1)
    year = first["term"].str[:4].astype(int)
    finished = degrees["term_degree"].str[:4].astype(int).groupby("mcid").min().reindex(year.index)
    table = students[["sex", "race", "institution", "sat_math"]].assign(
        entry_year=year,
        first_gpa=first["gpa_term"],
        field=first["cip6"].str[:2],
        graduated=(finished - year < 6).astype(int),
    )
    return table[table["entry_year"] <= 2010].rename_axis("student_id").reset_index()


def odds_ratio(table: pd.DataFrame) -> tuple[float, float, float]:
    """Of graduating, Black against White, and the ends of its 95% interval."""
    two = table[table["race"].isin(["Black", "White"])]
    two = two.assign(black=(two["race"] == "Black").astype(int), graduated=two["graduated"].astype(int))
    fitted = models.logit("graduated ~ black", two).fit(disp=False)
    return tuple(np.exp([fitted.params["black"], *fitted.conf_int().loc["black"]]))


def by_race(table: pd.DataFrame, file: pd.DataFrame) -> pd.DataFrame:
    """For each race of 100 students or more, the share that is `labelled` in the file, and the `shift` in its rate."""
    real, released = (rows.astype({"graduated": int}).groupby("race")["graduated"] for rows in (table, file))
    found = pd.DataFrame({"labelled": released.size() / real.size(), "shift": (released.mean() - real.mean()).abs()})
    return found.loc[real.size().index[real.size() >= 100]].fillna({"labelled": 0, "shift": 1})
