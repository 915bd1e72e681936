"""Each remedy for exports that have drifted is given, followed, and then clears the flag."""

import os

import pytest

from campusgate.quality.profile_files import profile_path

pytestmark = pytest.mark.slow
COUNTS = {"kind": "statistics", "analyses": [{"name": "book", "by": ["effort"]}]}


@pytest.fixture
def edition(institution):
    return lambda students: institution.run(institution.sources(students=students), COUNTS)


@pytest.mark.parametrize(
    "change",
    [lambda rows: rows.head(500), lambda rows: rows.assign(gender=["F"] * 840 + ["M"] * 360)],
    ids=["volume", "shares"],
)
def test_a_faulty_export_is_made_again_and_a_real_change_is_approved_once(institution, roster, edition, change):
    institution.publish(edition(roster))
    drifted = edition(change(roster))
    result = drifted.result("quality")
    assert result.verdict == "flag"
    assert "Export the data again" in result.remedy and "reviewers can approve it" in result.remedy
    assert edition(roster).result("quality").verdict == "pass"

    institution.publish(drifted)
    assert edition(change(roster)).result("quality").verdict == "pass"


def test_lost_counts_are_restored(institution, roster, edition):
    first = edition(roster)
    institution.publish(first)
    kept = profile_path(institution.workspace, first.id)
    backup = kept.rename(institution.folder / "backup.json")
    assert f"Restore `{kept.relative_to(institution.workspace.home)}`" in edition(roster).result("quality").remedy
    backup.rename(kept)
    assert edition(roster).result("quality").verdict == "pass"


def test_the_summary_of_a_block_which_requesters_read_has_no_groups_share(institution, roster, edition):
    institution.publish(edition(roster))
    (source,) = institution.sources(students=roster.assign(gender=["F"] * 840 + ["M"] * 360))
    os.utime(source["path"], (0, 0))
    result = institution.run([source | {"max_age_days": 7}], COUNTS).result("quality")
    assert result.verdict == "fail" and "70.0%" not in result.summary and "70.0%" in str(result.details)
