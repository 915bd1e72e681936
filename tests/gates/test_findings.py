"""The `findings` gate, on tables with planted distortions, and once through a whole release."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from campusgate.config import Policy
from campusgate.config.analysis import Analysis
from campusgate.gates.findings.comparison import Comparison
from campusgate.gates.findings.datasheet import describe
from campusgate.gates.findings.figures import Change
from campusgate.gates.findings.gate import check, result_of
from campusgate.gates.findings.reading import Sides, band_middles
from campusgate.gates.findings.stored import stored_verdict
from campusgate.gates.findings.study import study_tables

GAP = "the gap in passed between race Black and the rest"
MODEL = Analysis(name="gaps", model="passed ~ race + age", family="logistic")
TABLE = Analysis(name="rates", by=["race"], rate=["passed"], mean=["age"])


@pytest.fixture
def real():
    random = np.random.default_rng(0)
    race = random.choice(["White", "Black", "Asian"], 3000, p=[0.7, 0.2, 0.1])
    return pd.DataFrame(
        {
            "race": race,
            "age": random.integers(18, 48, 3000),
            "passed": (random.random(3000) < np.where(race == "Black", 0.5, 0.7)).astype(int),
        }
    )


def compare(real, released, *analyses, synthetic=False, unsent=None):
    """The index of each table names its students."""
    given = Comparison(
        real=real,
        real_students=real.index.to_series(),
        released=released,
        released_students=pd.Series(range(len(released))) if synthetic else released.index.to_series(),
    )
    return study_tables([Sides.of(given, Policy(), not synthetic)], ["race"], analyses, 10, unsent)


def figure(study, subject):
    (found,) = (one for one in study.figures if one.subject == subject)
    return found


def sheet(study, withheld=()):
    return "\n".join(describe(study, list(withheld), 10))


def in_bands(ages):
    low = (ages - 18) // 5 * 5 + 18
    return low.astype(str) + " to " + (low + 4).astype(str)


def test_a_gap_and_its_error_are_welchs(real):
    found = figure(compare(real, real), GAP).real
    black = real["race"] == "Black"
    test = stats.ttest_ind(real["passed"][black], real["passed"][~black], equal_var=False)
    assert found.value == pytest.approx(real["passed"][black].mean() - real["passed"][~black].mean())
    assert found.value / found.error == pytest.approx(test.statistic, rel=0.01)


def test_a_students_rows_count_once(real):
    repeated = pd.concat([real] * 3)
    assert figure(compare(repeated, repeated), GAP).real == figure(compare(real, real), GAP).real


def test_labels_are_read_as_a_recipient_would():
    labels = pd.Series(["20 to 29", "30 to under 40", "under 20", "40 or more", "7", "*", "(other)", None])
    assert band_middles(labels).tolist() == pytest.approx([24.5, 35, 15.25, 44.75, 7, *[np.nan] * 3], nan_ok=True)


def test_a_file_with_fine_bands_and_a_few_left_out_holds(real):
    study = compare(real, real.assign(age=in_bands(real["age"])).astype(str).iloc[100:], MODEL, TABLE)
    assert result_of(study).verdict == "pass"
    assert "Holds: no clear change was found in the analysis gaps." in sheet(study)


def test_a_removed_label_is_flagged_in_every_comparison_that_needs_it(real):
    study = compare(real, real.assign(race=real["race"].replace(["Black", "Asian"], "(other)")), MODEL, TABLE)
    subjects = {one.subject for one in study.changed if one.change == Change.UNSUPPORTED}
    assert {GAP, "the odds ratio of race[Black]", "the rate of passed among students with race Black"} <= subjects
    assert result_of(study).verdict == "flag"
    assert "Does not hold: the sizes of the groups of race." in sheet(study)


def test_a_label_on_an_unrepresentative_remnant_is_flagged(real):
    black = real[real["race"] == "Black"]
    remnant = [*black.index[black["passed"] == 1][:14], *black.index[black["passed"] == 0][:6]]
    released = real.assign(race=real["race"].mask(real.index.isin(black.index.difference(remnant)), "*"))
    study = compare(real, released, MODEL)
    assert figure(study, "the odds ratio of race[Black]").change == Change.LOST
    assert figure(study, "the share of students with race Black").change == Change.SHIFT
    # The real gap, less the file's, would be about the students who lost their label.
    assert "Does not hold: the gaps in passed by race." in sheet(study)
    assert "gap in passed between" not in sheet(study)


def test_a_shrunken_gap_is_flagged_and_the_recipient_gets_the_real_one(real):
    real = real.assign(sessions=real["age"] + 30.0 * (real["race"] == "Black"))
    study = compare(real, real.assign(sessions=real["age"] + 5.0 * (real["race"] == "Black")))
    found = figure(study, "the gap in sessions between race Black and the rest")
    assert (found.change, round(found.real.value - found.released.value)) == (Change.SHIFT, 25)
    assert f"is really {found.real.value:+.1f}, and the file gives {found.released.value:+.1f}" in sheet(study)
    assert "race" not in sheet(study, withheld=["race"])


@pytest.mark.parametrize(("rate", "change"), [(0.9, Change.SIGN), (0.7, Change.LOST), (0.5, None)])
def test_a_synthetic_gap_is_judged(real, rate, change):
    drawn = real.sample(frac=1, replace=True, random_state=1)
    chances = np.where(drawn["race"] == "Black", rate, 0.7)
    drawn["passed"] = (np.random.default_rng(1).random(3000) < chances).astype(int)
    assert figure(compare(real, drawn, synthetic=True), GAP).change == change


def test_synthetic_rows_without_older_students_are_flagged(real):
    study = compare(real, real.assign(age=real["age"].clip(upper=44)), synthetic=True)
    assert figure(study, "the share with age above 46, among all students").change == Change.SHIFT


@pytest.mark.parametrize("rare", [1, 0])
def test_a_rare_rate_that_is_off_by_half_is_flagged_though_by_under_two_points(real, rare):
    real = pd.concat([real] * 4, ignore_index=True)

    def with_rare(students):
        return real.assign(passed=np.where(real.index < students, rare, 1 - rare))

    study = compare(with_rare(360), with_rare(540), TABLE, synthetic=True)
    for subject in ("the share with passed, among all students", "the rate of passed among all students"):
        assert figure(study, subject).change == Change.SHIFT
    # Where nearly everyone failed, the real figure is not told.
    assert ("is 4.5% in the file" if rare else "97.0%, and the file gives 95.5%") in sheet(study)
    assert not compare(with_rare(360), with_rare(390), TABLE, synthetic=True).changed


def test_a_doubtful_figure_is_marked_only_in_a_file_that_is_not_faithful(real):
    drawn = real.copy()
    drawn.loc[real.index[(real["race"] == "Black") & (real["passed"] == 0)][:32], "passed"] = 1
    assert not compare(real, drawn, synthetic=True).changed
    assert figure(compare(real, drawn.assign(age=drawn["age"] + 5), synthetic=True), GAP).change == Change.SHIFT


@pytest.mark.slow
def test_faithful_synthetic_files_are_seldom_flagged(real):
    real = real.head(800)
    draws = (real.sample(frac=0.8, random_state=n).sample(800, replace=True, random_state=n) for n in range(20))
    assert sum(bool(compare(real, drawn, synthetic=True).changed) for drawn in draws) <= 1


def test_an_analysis_of_a_column_that_stays_behind_is_flagged(real):
    result = result_of(compare(real, real.drop(columns="age"), MODEL))
    assert (result.verdict, result.summary) == ("flag", "The analysis gaps cannot be run: the file has no column age.")


def test_suppression_that_falls_on_a_group_which_the_file_does_not_name_is_flagged(real):
    disability = pd.Series(np.where(real.index < 200, "Y", "N"))
    study = compare(real, real.iloc[100:], unsent={"disability": disability})
    assert [one.subject for one in study.changed] == ["the share of students with disability Y"]
    assert not study.without_unsent().changed


@pytest.mark.parametrize("race", ["Pacific", "Asian"])
def test_no_real_result_is_shown_where_those_left_out_all_failed(real, race):
    failed = pd.DataFrame({"race": race, "age": 20, "passed": 0}, index=range(3000, 3150))
    study = compare(pd.concat([real, failed]), real, MODEL, TABLE)
    assert result_of(study).verdict == "flag"
    rows = [row for block in result_of(study).details for row in getattr(block, "rows", [])]
    about_results = [row for row in rows if "passed" in row[0] or "odds" in row[0]]
    assert {row[1] for row in about_results} == {"not shown", "in the file's interval"}
    assert "Pacific" not in sheet(study)
    assert not [line for line in sheet(study).splitlines() if "really" in line and "passed" in line]


def test_a_result_that_nothing_explains_may_be_the_bad_one(real):
    real = real.assign(final_result=real.pop("passed").map({0: "K2", 1: "K1"}))
    left_out = pd.DataFrame({"race": "Pacific", "age": 20, "final_result": "K2"}, index=range(3000, 3050))
    study = compare(pd.concat([real, left_out]), real)
    assert {one.real_is_secret for one in study.figures if "final_result" in one.subject} == {True}


def test_no_figure_is_about_fewer_than_k_students(real):
    real.loc[:8, "race"] = "Pacific"
    study = compare(real, real.drop(index=real.index[real["race"] == "Asian"][:3]), MODEL, TABLE)
    assert "Pacific" not in result_of(study).model_dump_json() + sheet(study)
    assert figure(study, "the rate of passed among students with race Asian").real_is_secret
    assert not figure(study, "the rate of passed among students with race Black").real_is_secret


def test_opt_outs_are_no_distortion_and_the_data_sheet_says_what_holds(institution, roster):
    roster["race"] = np.where(roster.index % 3 == 0, "Black", "White")
    opted_out = roster.loc[roster["race"] == "Black", "student_id"].head(200)
    opted_out.to_csv(institution.folder / "opt_outs.csv", index=False)
    institution.set_policy(opt_outs=str(institution.folder / "opt_outs.csv"))
    analyses = [{"name": "gaps", "model": "passed ~ race", "family": "logistic"}]
    options = {"kind": "records", "quasi_identifiers": ["race"], "sensitive": ["passed"], "analyses": analyses}
    release = institution.run(institution.sources(students=roster), options | {"format": "csv"})
    assert release.result("findings").verdict == "pass"
    assert "The odds ratio of race[Black]" in release.report.read_text()
    assert "no clear change was found in the analysis gaps" in (release.candidate.outgoing / "datasheet.md").read_text()


def test_the_gate_takes_the_builds_comparisons_only_for_the_same_bytes_and_policy(institution, roster):
    options = {"kind": "records", "quasi_identifiers": ["effort"], "sensitive": ["passed"]}
    institution.set_policy(protect=[])
    release = institution.run(institution.sources(students=roster), options)
    context = release.context()
    assert stored_verdict(context).result == release.result("findings")
    assert not stored_verdict(replace(context, policy=context.policy.model_copy(update={"equity": ["effort"]})))
    release.candidate.read("records").assign(passed="1").to_parquet(release.candidate.outgoing / "records.parquet")
    assert (release.result("findings").verdict, check(context).verdict) == ("pass", "flag")


def test_a_coefficient_is_hidden_only_if_few_are_absent_from_its_own_groups(real):
    absent = [*real.index[real["race"] == "Asian"][:3], *real.index[real["race"] == "Black"][:30]]
    study = compare(real, real.drop(index=absent), MODEL)
    assert figure(study, "the odds ratio of race[Asian]").real_is_secret
    assert not figure(study, "the odds ratio of race[Black]").real_is_secret
