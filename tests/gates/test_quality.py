import json
import os
import shutil
import time

import pandas as pd
import pytest

from campusgate import releases
from campusgate.errors import BadInput
from campusgate.quality.validation import findings_for

FEATURES = {"kind": "features", "table": "students", "target": "passed"}


def enrolments(roster):
    return roster[["student_id"]].assign(term="2024", course="BIO", credits="3")


@pytest.mark.parametrize(
    ("spoil", "verdict", "words"),
    [
        (lambda rows: pd.concat([rows, rows.head(3)]), "fail", "6 rows share"),
        (lambda rows: rows.replace({"S000001": "S999999"}), "fail", "1 rows name a student"),
        (lambda rows: rows.assign(credits=["3"] * 1100 + ["three"] * 100), "fail", "credits is not a number"),
        (lambda rows: rows.head(0), "inconclusive", "no rows for enrollments"),
    ],
)
def test_bad_exports_block_before_anything_is_built(institution, roster, spoil, verdict, words):
    release = institution.run(institution.sources(students=roster, enrollments=spoil(enrolments(roster))), FEATURES)
    (result,) = release.results
    assert (release.state, result.verdict) == ("blocked", verdict)
    assert words in result.summary
    assert not release.candidate.outgoing.exists()
    assert "S999999" not in release.report.read_text()


def quality(institution, sources, **settings):
    """The gate alone, without building anything."""
    release = releases.request(institution.spec(sources, FEATURES, **settings), institution.workspace)
    releases.ingest(release)
    return releases.check(release, "quality")


@pytest.mark.parametrize(
    ("table", "spoil", "verdict", "words"),
    [
        ("activity", {"count": -1}, "fail", "1,200 rows have a negative count"),
        ("activity", {"time": "2150-01-01"}, "fail", "a time in the future"),
        ("activity", {"course": "ART"}, "fail", "an enrolment that is not in enrollments"),
        ("enrollments", {"score": -1}, "flag", "negative score"),
    ],
)
def test_ranges_and_references(institution, roster, table, spoil, verdict, words):
    tables = {"enrollments": enrolments(roster), "activity": enrolments(roster).assign(time="2024-02-03")}
    result = quality(institution, institution.sources(**tables | {table: tables[table].assign(**spoil)}))
    assert result.verdict == verdict
    assert words in result.summary


def test_built_in_expectations_count_what_great_expectations_counts(institution, roster):
    rows = enrolments(roster)
    rows.loc[:6, "credits"] = "-1"
    sources = institution.sources(
        students=pd.concat([roster, roster.head(2), roster.head(1)]), enrollments=pd.concat([rows, rows.tail(4)])
    )
    release = releases.request(institution.spec(sources, FEATURES), institution.workspace)
    releases.ingest(release)
    twins = {
        "students": [("expect_column_values_to_be_unique", {"column": "student_id"})],
        "enrollments": [
            ("expect_column_values_to_be_between", {"column": "credits", "min_value": 0}),
            ("expect_compound_columns_to_be_unique", {"column_list": ["student_id", "term", "course"]}),
        ],
    }
    suites = {institution.workspace.home / f"{table}.json": table for table in twins}
    for path, table in suites.items():
        path.write_text(json.dumps({"expectations": [{"type": kind, "kwargs": keys} for kind, keys in twins[table]]}))
    unmet = [found for found in findings_for(release.context().snapshot, suites) if not found.met]
    built_in, own = (
        sorted((found.table, found.unexpected) for found in unmet if found.description.startswith("break") == is_own)
        for is_own in (False, True)
    )
    assert built_in == own == [("enrollments", 7), ("enrollments", 8), ("students", 5)]


def test_old_exports_fail_where_an_age_is_set(institution, roster):
    (source,) = institution.sources(students=roster)
    assert quality(institution, [source | {"max_age_days": 7}]).verdict == "pass"
    os.utime(source["path"], (0, time.time() - 10 * 86400))
    result = quality(institution, [source | {"max_age_days": 7}])
    assert (result.verdict, "10 days old" in result.summary) == ("fail", True)


def test_drift_from_the_last_approved_release_flags_even_after_its_snapshot_is_purged(institution, roster):
    first = institution.run(institution.sources(students=roster), FEATURES)
    assert quality(institution, institution.sources(students=roster.head(500))).verdict == "pass"
    institution.approve(first)
    shutil.rmtree(first.context().snapshot.folder)
    assert quality(institution, institution.sources(students=roster.head(1100))).verdict == "pass"
    fewer = quality(institution, institution.sources(students=roster.head(500)))
    assert (fewer.verdict, "rows of students from 1,200 to 500" in fewer.summary) == ("flag", True)
    skewed = roster.assign(gender=["F"] * 840 + ["M"] * 357 + ["RARE"] * 3)
    result = quality(institution, institution.sources(students=skewed))
    assert (result.verdict, "gender F from 50.0% to 70.0%" in result.summary) == ("flag", True)
    assert "RARE" not in result.model_dump_json()


def test_an_institution_adds_its_own_suites(institution, roster):
    folder, sources = institution.workspace.folder("expectations"), institution.sources(students=roster)

    def judged(type, severity="critical", **kwargs):
        suite = {"name": "ours", "expectations": [{"type": type, "kwargs": kwargs, "severity": severity}]}
        (folder / "students_ours.json").write_text(json.dumps(suite))
        result = quality(institution, sources)
        assert "S001199" not in result.model_dump_json()
        return result.verdict, result.summary

    in_set = "expect_column_values_to_be_in_set"
    assert judged(in_set, column="gender", value_set=["F", "M"])[0] == "pass"
    assert judged(in_set, column="gender", value_set=["F"])[1].startswith("In students, 600 rows break")
    assert judged(in_set, "warning", column="gender", value_set=["F"])[0] == "flag"
    assert judged(in_set, "warning", column="absent", value_set=["F"])[0] == "inconclusive"
    assert judged("expect_column_distinct_values_to_be_in_set", column="student_id", value_set=["x"])[0] == "fail"
    with pytest.raises(BadInput, match="not a suite"):
        judged("expect_nothing")


@pytest.mark.parametrize(("mapped", "verdict"), [(1150, "pass"), (900, "flag"), (100, "fail")])
def test_the_match_rate_of_an_id_mapping_is_judged(institution, roster, mapped, verdict):
    pairs = roster[["student_id"]].assign(banner="B" + roster["student_id"]).head(mapped)
    pairs.to_csv(institution.folder / "ids.csv", index=False)
    (source,) = institution.sources(students=roster)
    result = quality(institution, [source | {"ids": {"path": "ids.csv", "from": "student_id", "to": "banner"}}])
    assert result.verdict == verdict
    assert f"{mapped / 1200:.1%}" in result.model_dump_json()


def test_opt_outs_that_match_nobody_are_pointed_out(institution, roster):
    (institution.folder / "out.csv").write_text("ada@example.edu\n")
    institution.set_policy(opt_outs=str(institution.folder / "out.csv"))
    result = quality(institution, institution.sources(students=roster))
    assert (result.verdict, "another kind of id" in result.summary) == ("flag", True)


def test_opt_outs_cannot_be_honoured_without_ids(institution, roster):
    (institution.folder / "out.csv").write_text("12\n")
    institution.set_policy(opt_outs=str(institution.folder / "out.csv"))
    unmapped = roster.rename(columns={"student_id": "banner"})
    assert quality(institution, institution.sources(students=unmapped)).verdict == "inconclusive"
