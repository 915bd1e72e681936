"""Whether records keep MIDFIELD's races, and whether a weekly feed lasts a year.

PYTHONPATH=. python benchmarks/recoding.py DATA_FOLDER [--only races editions] [--weeks 52]

Times are of the processor, from the request to the report, in a process that has already imported everything.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import pandas as pd
from harness import header, row

from tests.institution import Institution, verdicts
from tests.releases.midfield import BY_FIELD, ENTRANTS, by_race, midfield, odds_ratio
from tests.releases.weekly_feed import EQUITY, FEED, Feed, allow_feed, rows_by_student


def odds(table: pd.DataFrame) -> str:
    return "{:.2f} ({:.2f} to {:.2f})".format(*odds_ratio(table))


def races(options: argparse.Namespace, institution: Institution) -> None:
    everyone = midfield(options.data / "midfield")
    engineers = everyone[everyone["field"] == "14"]
    cases = {
        "Engineering entrants": (engineers, ENTRANTS),
        "Everyone, by field": (everyone, BY_FIELD),
    }
    institution.set_policy(recipients={"lab": {"disclose": ["gender", "sex", "race"]}}, outcomes=["graduated"])
    header(
        "Case",
        "Students",
        "Recoding",
        "Least labelled",
        "Largest shift",
        "Real odds",
        "In the file",
        "Loss",
        "`findings`",
    )
    for name, (table, columns) in cases.items():
        sources = institution.sources(students=table[["student_id", *columns, "graduated"]])
        for recoding in ("global", "local"):
            spec = {"kind": "records", "quasi_identifiers": columns, "sensitive": "graduated", "recoding": recoding}
            release = institution.run(sources, spec)
            file = release.candidate.read("records")
            labelled, shift = by_race(table, file).agg({"labelled": "min", "shift": "max"})
            loss = pd.read_json(release.candidate.private / "recoding.json", typ="series")["loss"]
            figures = [f"{labelled:.1%}", f"{100 * shift:.1f}", odds(table), odds(file), f"{loss:.2f}"]
            row(name, f"{len(table):,}", recoding, *figures, verdicts(release)["findings"])


def editions(options: argparse.Namespace, institution: Institution) -> None:
    feed = Feed(1850)
    allow_feed(institution)
    header("Week", "State", "Rows", "Rows relabelled", "New labels", "Most missing from a group", "Seconds")
    first = None
    for week in range(1, options.weeks + 1):
        sources = institution.sources(students=feed.students)
        start = time.process_time()
        release = institution.run(sources, FEED)
        seconds = time.process_time() - start
        if release.state == "awaiting_approval":
            institution.publish(release)
            held = rows_by_student(release)
        labels = held[FEED["quasi_identifiers"]]
        first = labels if first is None else first
        stayed = first.index.intersection(labels.index)
        relabelled = (labels.loc[stayed] != first.loc[stayed]).any(axis=1).sum()
        new_labels = sum(len(set(labels[name]) - set(first[name])) for name in labels)
        missing = ~feed.students["student_id"].isin(held.index)
        most = max(missing.groupby(feed.students[name]).mean().max() for name in EQUITY)
        row(week, release.state, len(held), relabelled, new_labels, f"{most:.1%}", f"{seconds:.2f}")
        feed.advance()


def main() -> None:
    jobs = {job.__name__: job for job in (races, editions)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=jobs, default=list(jobs))
    parser.add_argument("--weeks", type=int, default=52)
    options = parser.parse_args()
    for name in options.only:
        with tempfile.TemporaryDirectory() as scratch:
            institution = Institution(Path(scratch))
            os.environ["CAMPUSGATE_HOME"] = str(institution.workspace.home)
            jobs[name](options, institution)


if __name__ == "__main__":
    main()
