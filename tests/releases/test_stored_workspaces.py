"""An institution upgrades in the middle of its work, and carries on with the workspace that it has.

Only the command and the manual's names are used here, so that these tests hold however the source is arranged.
A failure means that users' stored data no longer works: migrate it, and leave the archives as they are.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml

from campusgate import releases
from campusgate.releases.models import model_of
from tests.institution import cli_json, verdicts
from tests.releases import stored_workspace as made
from tests.releases.stored_workspace import build_only, rows_by_student

ARCHIVES = sorted(path.name for path in made.STORED.glob("*.zip") if path.name != "test-only-format-1.zip")
OF_ROSTER = ["linked", "purged"]
OF_EFFORTS = [*made.METHODS, "purged-features"]
OF_BOTH_CAMPUSES = [*made.MODELS, "purged-pathways"]
PUBLISHED = [*OF_ROSTER, *OF_EFFORTS, *OF_BOTH_CAMPUSES, "spent"]
STATES = {
    **dict.fromkeys(PUBLISHED, "published"),
    **dict.fromkeys(["awaiting", "half-approved", "over-budget", "other-campus"], "awaiting_approval"),
    **dict.fromkeys(["approved", "reserved"], "approved"),
    "rejected": "rejected",
    "expired": "expired",
    "engagement": "blocked",
    "unfinished": "checking",
}


class Stored:
    """An archive, unpacked at another path than where it was written. Each release is named after its recipient."""

    def __init__(self, folder):
        self.folder = folder
        self.ids = {listed["recipient"]: listed["release"] for listed in cli_json("list")[1]["releases"]}
        self.students = self.export("students")

    def export(self, name):
        return pd.read_csv(self.folder / "exports" / f"{name}.csv", dtype={"home_zip": "str"})

    def release(self, name):
        return releases.Release(self.ids[name])

    def vote(self, decision, release, reviewer):
        key = self.folder / f"test-only-{reviewer}.key"
        return cli_json(decision, release.id, "--key", key, "--reason", "Reviewed")

    def publish(self, release, reviewers=made.REVIEWERS):
        """Approve and publish with the command, and return the folder that arrived."""
        for reviewer in reviewers:
            code, printed = self.vote("approve", release, reviewer)
            assert code == 0, printed
        code, printed = cli_json("publish", release.id)
        assert (code, printed.get("state")) == (0, "published"), printed
        return self.folder / "outbox" / printed["recipient"] / release.id

    def refusal_of_last_approval(self, release):
        assert self.vote("approve", release, "ben")[0] == 0
        code, printed = self.vote("approve", release, "cai")
        assert (code, release.state) == (1, "awaiting_approval")
        return printed["error"]


@pytest.fixture(params=ARCHIVES)
def stored(request, institution, monkeypatch):
    shutil.rmtree(institution.workspace.home)
    shutil.unpack_archive(made.STORED / request.param, institution.folder)
    # The stored policy's destinations are under `~`.
    monkeypatch.setenv("HOME", str(institution.folder))
    return Stored(institution.folder)


def is_signed_delivery(folder):
    return cli_json("check-delivery", folder, "--signer", cli_json("signer")[1]["signer"])[0] == 0


def files_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_every_release_opens_in_its_state_and_verifies(stored):
    shown = {name: cli_json("show", id)[1] for name, id in stored.ids.items()}
    assert {name: release["state"] for name, release in shown.items()} == STATES
    assert [(vote["reviewer"], vote["reason"]) for vote in shown["rejected"]["votes"]] == [("ben", "Not needed")]
    for name in STATES.keys() - {"unfinished"}:
        assert shown[name]["gates"] and Path(shown[name]["report"]).exists()
    verification = releases.verify()
    assert (verification.releases, verification.problems) == (len(STATES) + 1, [])  # `engagement` ran twice
    for name in PUBLISHED:
        assert is_signed_delivery(stored.folder / "outbox" / name / stored.ids[name])


def test_a_changed_file_is_still_noticed(stored):
    (table,) = Path(cli_json("show", stored.ids["approved"])[1]["candidate"]).glob("*.csv")
    table.write_text(table.read_text() + "extra,20,02134,1\n")
    assert [stored.ids["approved"] in problem for problem in releases.verify().problems] == [True]
    assert cli_json("publish", stored.ids["approved"])[0] == 1


def test_the_audit_knows_who_got_what(stored):
    audit = releases.audit()
    assert sorted(disclosure.recipient for disclosure in audit.disclosures) == sorted(PUBLISHED)
    assert all(disclosure.confirmed and disclosure.approved_by == ["ben", "cai"] for disclosure in audit.disclosures)
    purged = {event.recipient for event in audit.events if event.event == "purged"}
    assert purged == {"purged", "purged-features", "purged-pathways"}
    assert cli_json("audit")[0] == 0


def test_a_students_audit_lists_every_release_that_drew_on_them_even_if_purged(stored):
    expected = {
        "s000008": PUBLISHED,
        "S001000": [*OF_EFFORTS, *OF_BOTH_CAMPUSES, "spent"],
        "S002001": OF_BOTH_CAMPUSES,  # of the south campus
        "S999999": [],
    }
    for student, recipients in expected.items():
        found = releases.audit(student=student).disclosures
        assert sorted(disclosure.recipient for disclosure in found) == sorted(recipients)


@pytest.mark.parametrize(
    ("name", "still_to_vote"),
    [("awaiting", ["ben", "cai"]), ("half-approved", ["cai"]), ("approved", []), ("reserved", [])],
)
def test_a_pending_release_is_approved_and_published(stored, name, still_to_vote):
    release = stored.release(name)
    judged = files_in(cli_json("show", release.id)[1]["candidate"])
    delivery = stored.publish(release, still_to_vote)
    assert judged.items() < files_in(delivery).items()
    assert is_signed_delivery(delivery)
    assert release.id in [disclosure.release for disclosure in releases.audit(student="S000008").disclosures]
    assert releases.verify().problems == []


def test_what_was_not_approved_stays_in(stored):
    for name in ("awaiting", "half-approved", "rejected", "expired", "engagement", "unfinished"):
        assert cli_json("publish", stored.ids[name])[0] == 1
        assert not (stored.folder / "outbox" / name).exists()
    for name in ("half-approved", "rejected", "expired"):
        assert stored.vote("approve", stored.release(name), "ben")[0] == 1


def test_a_release_that_was_half_checked_is_finished(stored):
    release = stored.release("unfinished")
    releases.check(release, "quality")
    releases.build(release)
    for gate in release.gate_names:
        releases.check(release, gate)
    releases.submit(release)
    assert is_signed_delivery(stored.publish(release))


def test_spent_and_reserved_epsilon_still_count(stored):
    """Of the north campus's 10, 5 is spent and 3 is reserved, and `over-budget` asks for 4."""
    waiting = stored.release("over-budget")
    assert "2 is left" in stored.refusal_of_last_approval(waiting)
    stored.publish(stored.release("other-campus"))
    assert stored.vote("reject", stored.release("reserved"), "ben")[0] == 0
    stored.publish(waiting, ["cai"])


def test_a_new_private_release_is_charged_beside_the_stored_ones(stored, institution):
    students = stored.students[["student_id", "gender", "campus"]]
    sources = institution.sources(students=students, enrollments=stored.export("enrollments"))
    release = institution.run(sources, made.PATHWAYS | {"epsilon": 3}, recipient="awaiting")
    assert "2 is left" in stored.refusal_of_last_approval(release)


@pytest.mark.parametrize("method", made.METHODS)
def test_a_saved_censor_makes_what_it_made_before(stored, institution, method):
    sources = institution.sources(students=made.next_year(stored.students))
    options = made.FEATURES | {"method": method, "censor": stored.ids[method]}
    now = rows_by_student(build_only(institution, sources, options, recipient="awaiting")).drop(columns="code")
    before = pd.read_csv(stored.folder / "censored" / f"{method}.csv", index_col="student_id")
    if method == "certified":
        # Its equalised cuts fall among equal values, which chance sorts, so each effort's means are compared.
        assert now["passed"].equals(before["passed"].astype(now["passed"].dtype))
        effort = made.next_year(stored.students).set_index("student_id")["effort"]
        now, before = (table.groupby(effort).mean() / before.max() for table in (now, before))
    tolerance = 0.02 if method == "certified" else 0.002
    pd.testing.assert_frame_equal(now, before, check_dtype=False, check_index_type=False, atol=tolerance)


@pytest.mark.parametrize("name", [*made.MODELS, "spent"])
def test_a_saved_model_samples_students_like_those_that_it_delivered(stored, name):
    def shares(enrollments):
        return enrollments[["term", "course", "grade"]].astype("str").value_counts(normalize=True)

    delivered = pd.read_parquet(stored.folder / "outbox" / name / stored.ids[name] / "enrollments.parquet")
    sampled = model_of(stored.release(name)).sample(20_000, seed=0).enrollments
    assert shares(sampled).sub(shares(delivered), fill_value=0).abs().max() < 0.05
    top_grades = sampled["grade"].eq("A").groupby(sampled["course"]).mean()
    assert top_grades[["BIO1", "MAT1"]].tolist() == pytest.approx([0.9, 0.3], abs=0.1)
    code, explained = cli_json("pathways", "explain", stored.ids[name], "BIO1")
    assert code == 0 and explained["parents"]


def test_the_next_load_keeps_the_history_of_activity(stored, institution):
    """The first week is in the workspace alone, and the new export repeats the second."""
    activity = stored.export("activity")
    former_paths = [str(made.WRITTEN_AT / "activity.csv")]
    sources = made.engagement_sources(
        institution, stored.students, activity.query("week > 1"), former_paths=former_paths
    )
    accumulated = build_only(institution, sources, made.ENGAGEMENT, name="engagement", recipient="engagement")
    assert "left out" not in accumulated.result("quality").model_dump_json()

    sources = made.engagement_sources(institution, stored.students, activity, history=False)
    whole = build_only(institution, sources, made.ENGAGEMENT, name="whole", recipient="engagement")
    pd.testing.assert_frame_equal(*(rows_by_student(release).drop(columns="code") for release in (accumulated, whole)))


def test_a_history_that_is_left_behind_is_missed(stored, institution):
    sources = made.engagement_sources(institution, stored.students, stored.export("activity").query("week == 3"))
    release = build_only(institution, sources, made.ENGAGEMENT, name="engagement", recipient="engagement")
    assert verdicts(release)["quality"] == "flag"
    assert "2 earlier files is left out" in release.result("quality").model_dump_json()


@pytest.mark.parametrize(("name", "options"), [("linked", made.LOCAL_RECORDS), ("purged", made.RECORDS)])
def test_next_editions_of_records_hide_who_left(stored, institution, name, options):
    sources = institution.sources(students=made.roster(stored.students).drop(index=8))
    differenced = institution.run(sources, options, name="another", recipient=name)
    assert (differenced.state, verdicts(differenced)["anonymity"]) == ("blocked", "fail")
    assert stored.ids[name] in differenced.result("anonymity").summary

    assert institution.run(sources, options, name=name, recipient=name).state == "nothing_new_yet"

    path = institution.workspace.home / "policy.yml"
    policy = yaml.safe_load(path.read_text())
    opt_outs = institution.folder / "more_opt_outs.csv"
    opt_outs.write_text("\n".join(["student_id", *differenced.context().opt_outs, "S000008"]))
    path.write_text(yaml.safe_dump(policy | {"opt_outs": str(opt_outs)}))
    edition = institution.run(sources, options, name=name, recipient=name)
    stored.publish(edition)
    before, after = rows_by_student(stored.release(name)), rows_by_student(edition)
    gone = before.index.difference(after.index)
    assert "S000008" in gone and 10 <= len(gone) < 40
    stayed = before.loc[after.index]
    pd.testing.assert_frame_equal(after.drop(columns="code"), stayed.drop(columns="code"))
    assert set(after["code"] == stayed["code"]) == {name == "linked"}
    assert releases.verify().problems == []


@pytest.mark.parametrize("name", ["certified", "purged-features"])
def test_next_editions_of_features_do_not_show_one_leaver(stored, institution, name):
    """The leaver's row is sent again, so nothing is new. Once its features are purged, the leaver goes in company."""
    sources = institution.sources(students=made.efforts(stored.students).drop(index=8))
    edition = build_only(institution, sources, made.FEATURES, name=name, recipient=name)
    if name == "certified":
        assert edition.state == "nothing_new_yet"
        return
    gone = rows_by_student(stored.release(name)).index.difference(rows_by_student(edition).index)
    assert "S000008" in gone and len(gone) >= 10 and not releases.check(edition, "anonymity").blocks


def test_a_purge_keeps_what_audits_budgets_and_pending_releases_need(stored, institution):
    path = institution.workspace.home / "policy.yml"
    original = path.read_text()
    policy = yaml.safe_load(original)
    path.write_text(yaml.safe_dump(policy | {"limits": policy["limits"] | {"retention_days": 0}}))
    assert cli_json("purge")[0] == 0
    path.write_text(original)

    assert cli_json("show", stored.ids["rejected"])[1]["candidate"] is None
    assert cli_json("pathways", "explain", stored.ids["logistic"], "BIO1")[0] == 1
    assert releases.verify().problems == []
    assert len(releases.audit(student="S000008").disclosures) == len(PUBLISHED)
    assert len(rows_by_student(stored.release("adversarial"))) == 1500
    assert "2 is left" in stored.refusal_of_last_approval(stored.release("over-budget"))
    stored.publish(stored.release("awaiting"))
