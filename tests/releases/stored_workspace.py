"""Writes a small workspace of invented students, for later versions to open. Its secret and keys are for tests only.

python -m tests.releases.stored_workspace NAME

Add one when a stored format changes, and never rewrite those that are there.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from campusgate.ledger import keys
from tests.institution import Institution

STORED = Path(__file__).with_name("stored")
RECORDS = {"kind": "records", "quasi_identifiers": ["age", "home_zip"], "sensitive": ["passed"]}
FEATURES = {"kind": "features", "table": "students", "target": "passed"}
PATHWAYS = {"kind": "pathways", "attributes": ["gender"], "terms": 2, "students": 100}
REVIEWERS = ("ben", "cai")
REMADE = ("derived", "locks", "scratch", "policy.yml")


def set_policy(institution, key_folder):
    institution.keys = {name: keys.load_key(key_folder / f"test-only-{name}.key") for name in REVIEWERS}
    recipients = {"lab": {"linkable": True, "destroy_after_days": 365}, "vendor": {}}
    recipients = {name: own | {"destination": str(institution.outbox / name)} for name, own in recipients.items()}
    institution.set_policy(recipients=recipients, protect=[])


def efforts(students):
    return students[["student_id", "effort", "passed"]]


def write(institution, target):
    random, count = np.random.default_rng(0), 300
    students = pd.DataFrame(
        {
            "student_id": [f"S{number:06d}" for number in range(count)],
            "gender": random.choice(["F", "M"], count),
            "age": random.integers(18, 26, count),
            "home_zip": random.choice(["02134", "02138", "02139", "02210"], count),
            "effort": random.integers(0, 4, count),
        }
    )
    students["passed"] = (random.random(count) < 0.2 + 0.2 * students["effort"]).astype(int)
    taken = students[["student_id"]].merge(pd.DataFrame({"term": [1, 2]}), how="cross")
    taken["course"], taken["grade"] = (random.choice(values, len(taken)) for values in (["BIO1", "MAT1"], ["A", "F"]))
    target.mkdir()
    students.to_csv(target / "students.csv", index=False)
    for name in REVIEWERS:
        keys.create_key(target / f"test-only-{name}.key")
    set_policy(institution, target)
    sources = institution.sources(students=students, enrollments=taken)
    delivered = institution.publish(institution.run(sources, RECORDS, name="roster"))
    institution.run(sources, PATHWAYS, name="pathways", recipient="vendor")
    institution.run(institution.sources(students=efforts(students)), FEATURES, name="features", recipient="vendor")
    shutil.copytree(delivered, target / "delivery")
    shutil.copytree(institution.workspace.home, target / "home", ignore=shutil.ignore_patterns(*REMADE))


if __name__ == "__main__":
    os.environ["LOGNAME"] = "steward"
    with tempfile.TemporaryDirectory() as scratch:
        write(Institution(Path(scratch)), Path(scratch, "kept"))
        shutil.make_archive(STORED / f"test-only-{sys.argv[1]}", "zip", Path(scratch, "kept"))
