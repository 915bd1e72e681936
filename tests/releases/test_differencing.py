"""Releases that are safe alone, judged beside those that went before."""

import shutil
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import yaml

from tests.institution import table_sources, verdicts

BY_TOWN = {"kind": "records", "quasi_identifiers": ["town"], "sensitive": ["passed"]}
BY_CLUB = BY_TOWN | {"quasi_identifiers": ["club"]}
BOTH = BY_TOWN | {"quasi_identifiers": ["town", "effort"]}
FEATURES = {"kind": "features", "table": "students", "target": "passed"}


@pytest.fixture
def students(roster):
    """Each town has its own club, and one student belongs to another's."""
    towns = np.arange(len(roster)) // 2 % 3
    table = roster.assign(town=np.array(list("ABC"))[towns], club=np.array(list("XYZ"))[towns])
    table.loc[0, "club"] = "Y"
    return table


@pytest.fixture
def send(institution):
    def send(students, spec, *, publish=True, **settings):
        release = institution.run(institution.sources(students=students), spec, **settings)
        if publish:
            assert release.state == "awaiting_approval", [result.summary for result in release.results]
            institution.publish(release)
        return release

    set_recipients(institution)
    return send


def set_recipients(institution, protect=(), opt_outs=None, **lab):
    recipients = {"lab": lab, "other": {}, "web": {"public": True}}
    recipients = {name: {"destination": str(institution.outbox / name)} | own for name, own in recipients.items()}
    institution.set_policy(recipients=recipients, protect=list(protect), opt_outs=opt_outs)


def shown(release):
    rows, students = release.candidate.read_linked(release.spec.release.kind)
    return rows.set_axis(students)


def assert_no_small_change(editions, known):
    """In every class that two editions share, none or at least ten students differ."""
    members = [shown(edition).fillna("").groupby(known).groups for edition in editions]
    for at, later in enumerate(members):
        for earlier in members[:at]:
            changes = Counter(len(set(earlier[look]) ^ set(later[look])) for look in earlier.keys() & later.keys())
            assert not set(changes) & set(range(1, 10))


def opt_out(institution, students):
    """Those who opt out must go at once, unlike those who only leave the exports."""
    (institution.folder / "out.csv").write_text("\n".join(["student_id", *students]) + "\n")
    set_recipients(institution, opt_outs=str(institution.folder / "out.csv"))


def assert_stopped(release, how):
    assert release.state == "blocked" and release.result("anonymity").value >= 10
    assert verdicts(release)["anonymity"] == "fail" and how in release.result("anonymity").summary


@pytest.mark.slow
def test_a_join_is_stopped_for_whoever_could_make_it(send, students):
    send(students, BY_TOWN, name="towns")
    assert_stopped(send(students, BY_CLUB, name="clubs", publish=False), "joined")
    assert_stopped(send(students, BY_CLUB, name="clubs", recipient="web", publish=False), "joined")
    assert send(students, BY_CLUB, name="clubs", recipient="other", publish=False).state == "awaiting_approval"
    fitted = shown(send(students, BY_CLUB | {"fit_to_earlier": True}, name="clubs"))
    assert "S000000" not in fitted.index and len(fitted) >= 1180 and fitted["club"].nunique() == 3


def test_what_is_public_counts_for_everyone(send, students):
    send(students, BY_TOWN, name="towns", recipient="web")
    assert_stopped(send(students, BY_CLUB, name="clubs", publish=False), "joined")


def test_two_classes_with_one_value_in_common_are_stopped(send, students):
    """Every cell of the join is large, but in one of them only a B is possible."""
    table = pd.DataFrame({"town": list("AAB") * 100, "club": list("XYX") * 100, "grade": list("BAC") * 100})
    table.loc[:150, "grade"] = "B"
    table["student_id"] = students["student_id"]
    send(table, BY_TOWN | {"sensitive": "grade"}, name="towns")
    assert_stopped(send(table, BY_CLUB | {"sensitive": "grade"}, name="clubs", publish=False), "solved")


@pytest.mark.parametrize(
    ("change", "sent_at_once"),
    [
        (lambda table: table.iloc[1:], 0),
        (lambda table: table.assign(passed=table["passed"] ^ (table.index == 5).astype(int)), 0),
        (lambda table: table[(table["town"] != "B") | (table.index > 300)].iloc[1:], 100),
    ],
    ids=["one leaves", "one result is corrected", "one leaves while many leave another class"],
)
def test_a_subtraction_is_stopped_and_the_next_edition_waits_for_more(send, students, change, sent_at_once):
    first = send(students, BY_TOWN)
    assert_stopped(send(change(students), BY_TOWN, name="another", publish=False), "subtracted")
    second = send(change(students), BY_TOWN, publish=bool(sent_at_once))
    if sent_at_once:
        assert_no_small_change([first, second], "town")
        assert len(shown(second)) == 1200 - sent_at_once
    else:
        assert second.state == "nothing_new_yet"


@pytest.mark.parametrize("last", ["whole", "part"])
@pytest.mark.slow
def test_what_only_several_releases_leave_over_is_stopped(send, students, last):
    """The three parts hold everyone but S000000, whose result the whole would give away."""
    table = students.assign(part=(students.index // 6 % 3).astype("str").where(students.index > 0, "none"))
    specs = {f"part{part}": BY_TOWN | {"where": {"part": part}} for part in "012"}
    *earlier, (name, spec) = (specs | {"whole": BY_TOWN} if last == "whole" else {"whole": BY_TOWN} | specs).items()
    sent = [send(table, spec, name=name) for name, spec in earlier]
    assert_stopped(send(table, spec, name=name, publish=False), "subtracted")
    sent.append(send(table, spec | {"fit_to_earlier": True}, name=name, publish=False))
    assert sent[-1].state == "awaiting_approval"
    left_over = pd.concat([shown(release) for release in sent]).index.drop_duplicates(keep=False)
    assert len(left_over) == (0 if last == "whole" else 10)


@pytest.mark.parametrize(
    "ids", [lambda ids: ids.str.lower(), lambda ids: "N" + ids.str[::-1]], ids=["respelled", "replaced"]
)
def test_other_ids_hide_no_subtraction(send, students, ids):
    send(students, BOTH)
    later = students.assign(student_id=ids(students["student_id"])).iloc[1:]
    assert_stopped(send(later, BOTH, name="another", publish=False), "subtracted")
    fitted = send(later, BOTH | {"fit_to_earlier": True}, name="another", publish=False)
    # The ten who leave may all have one result, and then two more go with them.
    assert len(shown(fitted)) in (1188, 1190)
    replaced = later["student_id"].iloc[0].startswith("N")
    assert ("cannot be found" if replaced else "Nobody stands out") in fitted.result("anonymity").summary


@pytest.mark.parametrize("guise", ["another column changes", "renamed"])
def test_one_leaver_shows_in_the_totals_of_their_town(send, students, guise):
    """Many leave town B, so the whole file's totals hide the one who leaves town A."""
    first, spec = send(students, BOTH), BOTH
    later = students[(students["town"] != "B") | (students.index > 400)].iloc[1:]
    if guise == "renamed":
        later, spec = later.rename(columns={"town": "city"}), BY_TOWN | {"quasi_identifiers": "city", "sensitive": []}
    else:
        later = later.assign(effort=np.random.default_rng(0).integers(0, 4, len(later)))
    assert_stopped(send(later, spec, name="another", publish=False), "subtracted")
    gone = shown(first).drop(shown(send(later, spec | {"fit_to_earlier": True}, name="another")).index)
    assert (gone["town"] == "A").sum() >= 10


def test_another_cohort_passes_only_in_exports_that_know_the_first(send, students):
    drawn = students.sample(frac=1, random_state=0).assign(intake=np.repeat(["first", "second"], 600))
    send(drawn.head(600), BY_TOWN)
    alone = send(drawn.tail(600), BY_TOWN, publish=False)
    assert (len(shown(alone)), verdicts(alone)["anonymity"]) == (600, "flag")
    beside = send(drawn, BY_TOWN | {"where": {"intake": "second"}}, publish=False)
    assert (len(shown(beside)), verdicts(beside)["anonymity"]) == (600, "pass")


def test_a_whole_less_its_parts_is_stopped_under_replaced_ids(send, students, institution):
    table = students.assign(part=np.random.default_rng(0).choice(["a", "b"], len(students)))
    table.loc[0, "part"] = "none"
    for part in "ab":
        send(table, BY_TOWN | {"where": {"part": part}}, name=part)
    replaced = table.assign(student_id="N" + table["student_id"])
    assert_stopped(send(replaced, BY_TOWN, name="whole", publish=False), "subtracted")
    # Once the earlier exports are purged, only the counts are left to go by.
    shutil.rmtree(institution.workspace.folder("snapshots"))
    whole = send(replaced, BY_TOWN, name="whole", publish=False)
    assert (whole.state, verdicts(whole)["anonymity"]) == ("blocked", "inconclusive")
    mapping = institution.folder / "ids.csv"
    pd.DataFrame({"new": "N" + table["student_id"], "old": table["student_id"]}).to_csv(mapping, index=False)
    (source,) = table_sources(institution.folder, "students")
    source["ids"] = {"path": str(mapping), "from": "new", "to": "old"}
    mapped = institution.run([source], BY_TOWN | {"fit_to_earlier": True}, name="whole")
    assert verdicts(mapped)["anonymity"] == "pass" and "S000000" not in shown(mapped).index


def with_new_ids(students, chosen):
    return students.assign(student_id=students["student_id"].mask(chosen, "N" + students["student_id"]))


def test_a_few_replaced_ids_hide_no_leaver(send, students):
    """Town A seems to lose 13 students and gain 12. Only their birthdays, which never leave, show who is who."""
    table = students.assign(birthday=np.random.default_rng(0).integers(3000, size=len(students)))
    send(table, BY_TOWN)
    later = with_new_ids(table, table.index.isin(table.index[table["town"] == "A"][1:13])).iloc[1:]
    assert_stopped(send(later, BY_TOWN, name="another", publish=False), "subtracted")
    others = later.assign(birthday=later["birthday"] + later["student_id"].str.startswith("N"))
    assert verdicts(send(others, BY_TOWN, name="another", publish=False))["anonymity"] == "pass"


@pytest.mark.slow
def test_real_newcomers_hide_no_replaced_ids(send, students):
    send(students[(students["town"] != "B") | (students.index < 300)], BY_TOWN)
    later = with_new_ids(students, students.index // 6 % 5 == 1).iloc[1:]
    assert_stopped(send(later, BY_TOWN, name="another", publish=False), "subtracted")
    edition = send(later, BY_TOWN, publish=False)
    assert verdicts(edition)["anonymity"] == "flag" and "cannot be found" in edition.result("anonymity").summary


@pytest.mark.parametrize(
    ("columns", "verdict"),
    [
        ({"club": "hall", "passed": "graduated"}, "pass"),
        pytest.param({"club": "hall", "passed": "final_result"}, "flag", marks=pytest.mark.slow),
    ],
)
def test_a_public_release_of_other_data_is_flagged_only_if_it_may_tell_the_same(
    send, students, institution, columns, verdict
):
    send(students, BY_TOWN, name="towns", recipient="web")
    others = with_new_ids(students, students.index >= 0).sample(500, random_state=0).rename(columns=columns)
    others[["student_id", *columns.values()]].to_csv(institution.folder / "elsewhere.csv", index=False)
    source = {"format": "table", "table": "students", "path": str(institution.folder / "elsewhere.csv")}
    policy = yaml.safe_load(institution.workspace.policy_path.read_text())
    institution.set_policy(**policy, outcomes=["passed", "graduated", "final_result"])
    spec = {"kind": "records", "quasi_identifiers": "hall", "sensitive": columns["passed"]}
    assert verdicts(institution.run([source], spec, name="halls"))["anonymity"] == verdict


def test_passed_and_final_result_are_one_secret(send, students):
    good = np.where(students.index % 5, "Pass", "Distinction")
    bad = np.where(students.index % 3, "Fail", "Withdrawn")
    table = students.assign(final_result=np.where(students["passed"], good, bad))
    send(table, FEATURES | {"columns": "effort"})
    leaver = table.index[table["final_result"] == "Fail"][0]
    second = send(table.drop(index=leaver), BY_TOWN | {"sensitive": "final_result"}, name="results")
    gone = table[~table["student_id"].isin(shown(second).index)]
    assert len(gone) >= 10 and gone["passed"].nunique() == 2


@pytest.mark.parametrize("spring", ["2024FA", "2025SP"])
def test_a_students_own_result_joins_rows_of_different_terms(institution, send, students, spring):
    """Hall Z holds Pass and Fail, tutor group Q holds Fail and Withdrawn, and one student is in both."""
    random = np.random.default_rng(0)
    table = students[["student_id"]].assign(final_result=random.choice(["Pass", "Fail", "Withdrawn"], len(students)))
    table.loc[:22, "final_result"] = ["Pass"] * 11 + ["Fail"] + ["Withdrawn"] * 10 + ["Distinction"]
    places = table[["student_id"]].assign(hall=students["town"], tutor=random.choice(list("KLM"), len(table)))
    places.loc[:11, "hall"] = "Z"
    places.loc[11:22, "tutor"] = "Q"
    terms = pd.concat([places.assign(term=term) for term in ("2024FA", "2025SP")])
    sources = institution.sources(students=table, student_terms=terms)
    spec = {"kind": "records", "table": "student_terms", "sensitive": "final_result"}
    institution.publish(institution.run(sources, spec | {"quasi_identifiers": "hall", "where": {"term": "2024FA"}}))
    second = institution.run(sources, spec | {"quasi_identifiers": "tutor", "where": {"term": spring}}, name="tutors")
    assert_stopped(second, "joined")


def failing_in_town_a(students, count):
    return students.index[(students["town"] == "A") & (students["passed"] == 0)][:count]


def test_twelve_leavers_who_all_failed_are_stopped_or_get_company(send, students, institution):
    first = send(students, BY_TOWN)
    later = students.drop(index=failing_in_town_a(students, 12))
    assert_stopped(send(later, BY_TOWN, name="another", publish=False), "solved")
    assert send(later, BY_TOWN, publish=False).state == "nothing_new_yet"
    opt_out(institution, students["student_id"][failing_in_town_a(students, 12)])
    second = send(students, BY_TOWN)
    gone = shown(first).drop(shown(second).index)
    assert gone["passed"].value_counts().to_dict() == {"0": 12, "1": 2}
    assert verdicts(second)["anonymity"] == "pass"


def test_twelve_newcomers_who_all_failed_wait(send, students):
    send(students.drop(index=failing_in_town_a(students, 12)), BY_TOWN)
    assert send(students, BY_TOWN, publish=False).state == "nothing_new_yet"


def test_a_difference_in_which_nearly_all_failed_is_flagged(send, students):
    send(students, BY_TOWN)
    one_who_passed = students.index[(students["town"] == "A") & (students["passed"] == 1)][0]
    later = students.drop(index=[*failing_in_town_a(students, 29), one_who_passed])
    result = send(later, BY_TOWN, name="another", publish=False).result("anonymity")
    assert result.verdict == "flag" and "over 90%" in result.summary


@pytest.mark.slow
def test_coarser_labels_and_row_numbers_hide_no_subtraction(send, students, institution):
    numbered = students.drop(columns="student_id")
    send(numbered, BOTH)
    assert_stopped(send(numbered.iloc[1:], BOTH, name="another", publish=False), "subtracted")
    assert len(shown(send(numbered.iloc[1:], BOTH, publish=False))) in (1188, 1190)
    (institution.folder / "h.csv").write_text("A;north;*\nB;north;*\nC;south;*\n")
    coarse = BY_TOWN | {"hierarchies": {"town": "h.csv"}, "max_suppressed": 0}
    later = numbered[(numbered["town"] != "C") | (numbered.index > 300)].iloc[1:]
    assert_stopped(send(later, coarse, name="coarse", limits={"k": 350}, publish=False), "subtracted")


@pytest.mark.parametrize("recoding", ["global", "local"])
@pytest.mark.slow
def test_newcomers_wait_until_k_have_gathered(send, students, recoding):
    table = students.sort_values(["town", "effort"], ascending=False)
    spec = BOTH | {"recoding": recoding}
    first = send(table.head(1170), spec)
    assert [send(table.head(count), spec, publish=False).state for count in (1173, 1179)] == ["nothing_new_yet"] * 2
    second = send(table, spec)
    assert (len(shown(first)), len(shown(second))) == (1170, 1200)
    assert set(shown(first)["code"]).isdisjoint(shown(second)["code"])
    assert "held back" in second.report.read_text()


def test_a_student_who_opts_out_later_leaves_in_company(send, students, institution):
    first = send(students, BY_TOWN)
    opt_out(institution, ["S000004"])
    gone = shown(first).drop(shown(send(students, BY_TOWN)).index)
    assert "S000004" in gone.index and len(gone) == 10 and gone["town"].nunique() == 1


def test_linkable_codes_repeat_and_link_rows_that_share_no_column(send, students, institution):
    set_recipients(institution, linkable=True)
    first, spec = send(students, BY_TOWN, name="towns"), {"kind": "records", "quasi_identifiers": "club"}
    second = send(students, spec, name="clubs", publish=False)
    assert shown(first)["code"].to_dict() == shown(second)["code"].to_dict()
    assert_stopped(second, "linked")
    assert len(shown(send(students, spec | {"fit_to_earlier": True}, name="clubs"))) == 1190


def test_inference_runs_on_linked_rows(send, students, institution):
    """Neither column says anything of gender, and the two together say all."""
    set_recipients(institution, protect=["gender"], linkable=True)
    a = students.index // 2 % 2
    table = students.assign(a=a, b=a ^ (students["gender"] == "F"))
    send(table, {"kind": "records", "quasi_identifiers": "a"}, name="a")
    second = send(table, {"kind": "records", "quasi_identifiers": "b"}, name="b", publish=False)
    assert verdicts(second)["inference"] == "fail" and second.result("inference").value > 0.9


@pytest.mark.slow
def test_features_repeat_grow_and_sit_beside_records(send, students):
    send(students.head(800), FEATURES)
    assert send(students.head(801), FEATURES, publish=False).state == "nothing_new_yet"
    assert "S000800" not in shown(send(students.head(801), FEATURES, name="another")).index
    send(students, FEATURES)
    rare = students.assign(town=students["town"].mask(students.index == 0, "D"))
    assert len(shown(send(rare, BY_TOWN, name="towns"))) == 1190


@pytest.mark.slow
def test_equalised_cells_never_leave_under_lasting_codes(send, students, institution):
    def cohort(prefix):
        random = np.random.default_rng(ord(prefix))
        ability = random.normal(size=len(students))
        return students[["gender"]].assign(
            student_id=prefix + students["student_id"],
            clicks=(ability + 1.5 * (students["gender"] == "F")).round(2),
            passed=(ability + random.normal(size=len(students)) > 0).astype(int),
        )

    def is_equalised(release):
        return "cut separately" in " ".join(release.candidate.contents.notes)

    set_recipients(institution, protect=["gender"], linkable=True)
    unlinked = send(cohort("A"), FEATURES, recipient="other", publish=False)
    assert is_equalised(unlinked) and not is_equalised(send(cohort("A"), FEATURES, publish=False))
    applied = send(cohort("B"), FEATURES | {"censor": unlinked.id}, publish=False).result("anonymity")
    assert applied.verdict == "fail" and "codes last" in applied.summary and "Remove `censor`" in applied.remedy
    assert send(cohort("B"), FEATURES, publish=False).state == "awaiting_approval"


def test_a_holding_that_cannot_be_read_is_no_pass_until_it_is_restored(send, students, tmp_path):
    private = send(students, BY_TOWN).candidate.private
    shutil.move(private, tmp_path / "backup")
    lost = send(students, BY_TOWN, name="another", publish=False).result("anonymity")
    assert lost.verdict == "inconclusive" and "Restore" in lost.remedy
    shutil.move(tmp_path / "backup", private)
    assert send(students, BY_TOWN, name="another", publish=False).state == "awaiting_approval"


@pytest.mark.slow
def test_four_terms_of_a_midfield_roster_all_publish(send, real_data):
    students = pd.read_csv(real_data / "midfield" / "student.csv.gz", dtype=str).rename(columns={"mcid": "student_id"})
    terms = pd.read_csv(real_data / "midfield" / "term.csv.gz", dtype=str, usecols=["mcid", "term"])
    known, editions = ["sex", "race", "institution", "transfer", "home_zip"], []
    for term in ("20101", "20103", "20111", "20113"):
        roster = students[students["student_id"].isin(terms["mcid"][terms["term"] == term])]
        editions.append(send(roster, {"kind": "records", "quasi_identifiers": known}))
        assert len(shown(editions[-1])) >= 0.9 * len(roster)
    assert_no_small_change(editions, known)


@pytest.mark.slow
def test_cell_means_that_repeat_earlier_labels_are_withheld_if_they_would_show_a_student(send, students):
    """One student's effort has changed, so the cells of effort 0 and 1 differ from the records' classes by one."""
    table = students.assign(hours=students["effort"] * 10 + students.index % 7)
    send(table, BY_TOWN | {"quasi_identifiers": "effort"}, name="records")
    moved = table.index == table.index[table["effort"] == 0][0]
    spec = FEATURES | {"columns": ["effort", "hours"], "keep": ["effort"]}
    features = send(table.assign(effort=table["effort"] + moved), spec)
    assert "effort" not in shown(features) and len(shown(features)) == 1200
    assert "make students stand out" in " ".join(features.candidate.contents.notes)
