"""The first and smallest stored workspace opens whole, and what a later version stored is refused."""

import json
import shutil
import sqlite3

import pandas as pd
import pytest

from campusgate import releases
from campusgate.errors import BadInput
from campusgate.kinds.records.evidence import RecordsEvidence
from campusgate.ledger import Ledger, keys
from campusgate.releases.models import model_of
from campusgate.workspace import Workspace
from tests.institution import cli_json
from tests.releases.stored_workspace import RECORDS, REVIEWERS, STORED

FEATURES = {"kind": "features", "table": "students", "target": "passed"}


@pytest.fixture
def stored(institution):
    """This archive holds no policy, so one is written for its reviewers' keys."""
    folder = institution.folder / "stored"
    shutil.unpack_archive(STORED / "test-only-format-1.zip", folder)
    shutil.copytree(folder / "home", institution.workspace.home, dirs_exist_ok=True)
    institution.keys = {name: keys.load_key(folder / f"test-only-{name}.key") for name in REVIEWERS}
    recipients = {"lab": {"linkable": True, "destroy_after_days": 365}, "vendor": {}}
    recipients = {name: own | {"destination": str(institution.outbox / name)} for name, own in recipients.items()}
    institution.set_policy(recipients=recipients, protect=[])
    return folder


def named(name):
    return releases.Release(next(record.id for record in Ledger(Workspace()).records() if record.request.name == name))


def test_the_record_is_whole(stored):
    roster = named("roster")
    assert (releases.verify().releases, releases.verify().problems) == (3, [])
    shown = cli_json("show", roster.id)[1]
    assert (shown["state"], [vote["reviewer"] for vote in shown["votes"]]) == ("published", ["ben", "cai"])
    assert roster.result("anonymity").value >= 10 and "What each column lost" in roster.read_report()
    assert [found.release for found in releases.audit(student="s000007").disclosures] == [roster.id]
    assert releases.audit(student="S999999").disclosures == []
    assert cli_json("check-delivery", stored / "delivery", "--signer", cli_json("signer")[1]["signer"])[0] == 0
    with roster.context().connect() as connection:
        found = connection.execute("SELECT student_id, home_zip FROM students ORDER BY ALL").df()
    assert found.astype("str").equals(pd.read_csv(stored / "students.csv", dtype="str")[list(found)])


def test_the_next_edition_keeps_the_codes_and_hides_who_left(stored, institution):
    first, students = named("roster"), pd.read_csv(stored / "students.csv", dtype="str")
    (institution.folder / "out.csv").write_text(f"student_id\n{students['student_id'][7]}\n")
    with (institution.workspace.home / "policy.yml").open("a") as policy:
        policy.write(f"opt_outs: {institution.folder / 'out.csv'}\n")
    second = institution.run(institution.sources(students=students), RECORDS, name="roster")
    institution.publish(second)
    before, after = (release.candidate.read("records") for release in (first, second))
    assert len(before.merge(after)) == len(after) <= len(before) - 10
    assert RecordsEvidence.of(second.candidate).recoding.levels == RecordsEvidence.of(first.candidate).recoding.levels
    assert releases.verify().problems == []


def test_a_saved_censor_and_model_still_work(stored, institution):
    students = pd.read_csv(stored / "students.csv")[["student_id", "effort", "passed"]]
    fitted = named("features")
    sources = institution.sources(students=students.assign(student_id=students["student_id"] + "N"))
    again = institution.run(sources, FEATURES | {"censor": fitted.id}, name="again", recipient="vendor")
    linked = [release.candidate.read_linked("features") for release in (fitted, again)]
    before, after = (rows.drop(columns="code").set_axis(ids.str.removesuffix("N")) for rows, ids in linked)
    # The first release's outlooks were each made without that student, so they differ a little.
    assert list(before) == list(after) and before["passed_outlook"].corr(after["passed_outlook"]) > 0.95
    taken = model_of(named("pathways")).sample(200, seed=0).enrollments
    assert (set(taken["course"]), set(taken["grade"])) == ({"BIO1", "MAT1"}, {"A", "F"})


@pytest.mark.parametrize(
    ("pattern", "read"),
    [
        ("secret.json", lambda: named("roster")),
        ("checkpoint.json", lambda: named("roster")),
        ("snapshots/*/manifest.json", lambda: named("roster").context().snapshot.manifest),
        ("releases/roster-*/built/contents.json", lambda: named("roster").candidate.contents),
        (
            "releases/roster-*/built/private/recoding.json",
            lambda: RecordsEvidence.of(named("roster").candidate).recoding,
        ),
        ("releases/pathways-*/built/private/model.json", lambda: model_of(named("pathways"))),
    ],
)
def test_a_later_format_is_refused_whatever_its_shape(stored, institution, pattern, read):
    for path in institution.workspace.home.glob(pattern):
        path.write_text(json.dumps({"format": 999}))
    with pytest.raises(BadInput, match="upgrade campusgate"):
        read()


def test_a_later_ledger_is_refused(stored, institution):
    with sqlite3.connect(institution.workspace.home / "ledger.sqlite") as database:
        database.execute("UPDATE campusgate_version SET version_num = '9999'")
    code, printed = cli_json("list")
    assert code == 2 and "upgrade campusgate" in printed["error"]
