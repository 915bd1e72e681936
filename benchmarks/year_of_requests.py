"""Seven requests in one workspace, through the command, with each recipient's answer beside the real one.

python benchmarks/year_of_requests.py DATA_FOLDER [--keep FOLDER]

The policy and the specs are in benchmarks/year. The folder holds `midfield`, `oulad` and `moodle_course`.
"""

import argparse
import re
import shutil
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
import yaml
from harness import COMMAND, Bench, header, row
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import proportion_confint
from year import real_answers

from campusgate.ledger import Ledger, keys
from campusgate.workspace import Workspace

REVIEWERS = ("ben", "cai")
THIS_YEAR, NEXT_YEAR = 20141, 20151  # the first term that MIDFIELD's exports lack
THIS_TERM = "2014J"
WEEKS_OF_FEED = 3
RESAMPLES = 200


class Year:
    def __init__(self, scratch: Path, data: Path) -> None:
        self.bench = Bench(scratch)
        self.folder = scratch
        self.data = data
        self.exports = scratch / "exports"
        shutil.copytree(Path(__file__).with_name("year"), scratch, dirs_exist_ok=True)
        self.bench.environment["CAMPUSGATE_POLICY"] = str(scratch / "policy.yml")
        listed = {name: {"public_key": keys.public_text(keys.create_key(self.key(name)))} for name in REVIEWERS}
        with (scratch / "policy.yml").open("a") as policy:
            yaml.safe_dump({"reviewers": listed}, policy)
        for name in ("midfield", "this_term"):
            (self.exports / name).mkdir(parents=True)
        for name in ("oulad", "moodle_course"):
            (self.exports / name).symlink_to(data / name)
        self.log = real_answers.clicks(data / "oulad")
        self.enrolments = real_answers.enrolments(data / "oulad", self.log)

    def key(self, reviewer: str) -> Path:
        return self.folder / f"{reviewer}.key"

    def export_records(self, before_term: int) -> pd.DataFrame:
        """Write MIDFIELD as the registrar would have exported it then, and return the real entrants."""
        students, terms, degrees = (
            pd.read_csv(self.data / "midfield" / f"{name}.csv.gz", dtype=str) for name in ("student", "term", "degree")
        )
        terms = terms[terms["term"].astype(int) < before_term]
        degrees = degrees[degrees["term_degree"].astype(int) < before_term]
        for name, table in {"student": students, "term": terms, "degree": degrees}.items():
            table[table["mcid"].isin(terms["mcid"])].to_csv(self.exports / "midfield" / f"{name}.csv", index=False)
        return real_answers.entrants(self.exports / "midfield", before_term)

    def export_term(self, weeks: int) -> pd.DataFrame:
        """Write one term of OULAD as it stood after so many weeks, and return its activity."""
        names = {"id_student": "student_id", "code_presentation": "term", "code_module": "course"}
        names |= {"date": "day", "id_site": "item", "sum_click": "count"}
        enrolled, activity = (
            table[table["code_presentation"] == THIS_TERM].filter(names).rename(columns=names)
            for table in (self.enrolments, self.log[self.log["date"] < 7 * weeks])
        )
        enrolled.to_csv(self.exports / "this_term" / "enrollments.csv", index=False)
        activity.to_csv(self.exports / "this_term" / "activity.csv", index=False)
        return activity

    def deliver(self, name: str, *vote_options: str) -> Path:
        """Run a spec, have it approved if it needs that, and publish it. Returns the recipient's folder."""
        self.measured = self.bench.run(COMMAND, "run", self.folder / f"{name}.yml")
        ledger = Ledger(Workspace(self.bench.home))
        record = ledger.records()[-1]
        for reviewer in REVIEWERS if record.state == "awaiting_approval" else ():
            self.bench.run(COMMAND, "approve", record.id, "--key", self.key(reviewer), "--reason", "-", *vote_options)
        self.bench.run(COMMAND, "publish", record.id)
        self.record = ledger.record(record.id)
        if not self.record.delivered_to:
            sys.exit(f"{record.id} is {self.record.state}: {self.record.error or self.record.verdicts}")
        return Path(self.record.delivered_to)

    def report(self, request: str, figure: str, compared: pd.DataFrame, lead: str, digits: int = 2) -> None:
        """`compared` has each figure as `released` and `real`, with the real one's `low` and `high`."""
        released, real, low, high = (
            f"{compared.loc[lead, name]:,.{digits}f}" for name in ("released", "real", "low", "high")
        )
        inside = compared["released"].between(compared["low"], compared["high"])
        row(
            request,
            f"`{self.record.request.kind}`",
            f"{self.measured.seconds:.1f} s",
            ", ".join(self.record.flags) or "none",
            f"{figure}: {released}",
            real if low == high else f"{real} ({low} to {high})",
            f"{inside.sum():,} of {len(inside):,}",
        )


def beside(released: pd.Series, fitted: object) -> pd.DataFrame:
    """Released coefficients beside those of a statsmodels fit, whose terms are renamed as campusgate names them."""
    real = pd.concat([fitted.params, fitted.conf_int()], axis=1, keys=["real", "interval"])
    real.columns = ["real", "low", "high"]
    real.index = [re.sub(r"^C\((\w+),.*\)|^np\.", r"\1", term).replace("[T.", "[") for term in real.index]
    return real.drop("Intercept").join(released.rename("released"))


def estimates(path: Path) -> pd.Series:
    return pd.read_parquet(path).set_index("term")["estimate"]


def sociologist(year: Year, entrants: pd.DataFrame) -> None:
    folder = year.deliver("sociologist")
    formula = "graduated ~ C(race, Treatment('White')) + C(sex, Treatment('Male')) + sat_math + sat_verbal + first_gpa"
    fitted = smf.logit(formula, entrants[entrants["field"] == "14"]).fit(disp=False)
    compared = np.exp(beside(estimates(folder / "gaps.parquet"), fitted))
    year.report("Gaps in graduation among engineers", "Odds, Black against White", compared, "race[Black]")


def doctoral_student(year: Year) -> None:
    released = pd.read_parquet(year.deliver("doctoral_student") / "forum.parquet").set_index(["course", "term"])
    compared = {
        module: beside(
            released.loc[module, "estimate"], smf.logit("passed ~ np.log1p(forum_early)", rows).fit(disp=False)
        ).iloc[0]
        for module, rows in year.enrolments.groupby("code_module")
    }
    year.report("Early forum use and passing", "Slope in module BBB", pd.DataFrame(compared).T, "BBB")


def newspaper(year: Year, entrants: pd.DataFrame, request: str) -> None:
    by = ["field", "race", "sex"]
    table = pd.read_csv(year.deliver("newspaper") / "by_field.csv", dtype={"field": str}).set_index(by)
    with_margins = entrants
    for column in by:
        with_margins = pd.concat([with_margins, with_margins.assign(**{column: "Total"})])
    real = with_margins.groupby(by)["graduated"].agg(["size", "count", "sum", "mean"]).reindex(table.index)
    low, high = proportion_confint(real["sum"], real["count"].clip(lower=1), method="wilson")
    rates = pd.DataFrame({"released": table["graduated_rate"], "real": real["mean"], "low": low, "high": high})
    counts = pd.DataFrame({"released": table["students"]} | dict.fromkeys(["real", "low", "high"], real["size"]))
    compared = pd.concat({"rate": rates, "count": counts}).dropna(subset="released")
    year.report(request, "Rate of women in engineering", compared, ("rate", "14", "Total", "Female"), digits=3)


def vendor(year: Year) -> None:
    for week in range(1, WEEKS_OF_FEED + 1):
        real = year.export_term(week).astype({"student_id": str}).groupby("student_id")["count"].sum()
        folder = year.deliver("vendor", "--until", str(date.today() + timedelta(days=90)))
    released = pd.read_parquet(folder / "activity.parquet").groupby("student_id")["count"].sum()
    compared = pd.DataFrame({"released": released} | dict.fromkeys(["real", "low", "high"], real))
    compared.loc["all"] = compared.sum()
    votes = "its own votes" if not year.record.attempts[0].details.approval.until else "a standing approval"
    year.report(f"A weekly feed with ids; week {WEEKS_OF_FEED}, on {votes}", "Clicks", compared, "all", digits=0)


def masters_student(year: Year) -> None:
    folder = year.deliver("masters_student")
    rows = real_answers.course(year.data / "moodle_course")
    fitted = smf.ols("grade ~ np.log1p(forum_events) + Location + Gender", rows).fit()
    compared = beside(estimates(folder / "model.parquet"), fitted)
    year.report("One course of 130", "Slope of grade on forum use", compared, "log1p(forum_events)")


def hackathon(year: Year) -> None:
    """The model is not in the spec, since nobody knows what a hackathon will ask."""
    copy = pd.read_parquet(year.deliver("hackathon") / "synthetic.parquet")
    copy["passed"] = copy["final_result"].isin(["Pass", "Distinction"]).astype(int)
    copy["early_clicks"] = copy[[f"clicks_week_{week}" for week in range(1, 5)]].astype(float).sum(axis=1)
    copy = copy.astype({"mean_score": float, "gender": str, "age_band": str, "highest_education": str})
    formula = "passed ~ np.log1p(early_clicks) + mean_score + gender + age_band + highest_education"
    on_copy, on_real = (smf.logit(formula, rows).fit(disp=False) for rows in (copy, year.enrolments))
    compared = beside(beside(on_copy.params, on_copy)["real"], on_real)
    year.report("Weekly clicks and assessments", "Slope of passing on early clicks", compared, "log1p(early_clicks)")


def start_up(year: Year) -> None:
    """One model is trained on the file and one on real values. Both are tested on real values that they never saw."""
    file = pd.read_parquet(year.deliver("start_up") / "features.parquet")
    tested = year.enrolments["id_student"] % 5 == 0
    test = year.enrolments[tested]
    formula = "passed ~ np.log1p(sessions) + active_weeks + np.log1p(clicks_quiz)"
    on_file, on_real = (
        smf.logit(formula, rows).fit(disp=False).predict(test).to_numpy() for rows in (file, year.enrolments[~tested])
    )
    passed = test["passed"].to_numpy()
    draws = np.random.default_rng(0).integers(len(test), size=(RESAMPLES, len(test)))
    low, high = np.quantile([roc_auc_score(passed[draw], on_real[draw]) for draw in draws], [0.025, 0.975])
    figures = {"released": roc_auc_score(passed, on_file), "real": roc_auc_score(passed, on_real)}
    compared = pd.DataFrame(figures | {"low": low, "high": high}, index=["auc"])
    year.report("An early-warning model without gender", "AUC on real students", compared, "auc", digits=3)


def main(scratch: Path, data: Path) -> None:
    year = Year(scratch, data)
    header("Request", "Kind", "Time", "Flags", "From the files", "Real (95% interval)", "Figures in their intervals")
    entrants = year.export_records(THIS_YEAR)
    sociologist(year, entrants)
    doctoral_student(year)
    newspaper(year, entrants, "Counts and rates by field, race and sex")
    vendor(year)
    masters_student(year)
    hackathon(year)
    start_up(year)
    newspaper(year, year.export_records(NEXT_YEAR), "The same a year later")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--keep", type=Path, help="an empty folder to work in, which is not removed")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        main(arguments.keep or Path(folder), arguments.data.resolve())
