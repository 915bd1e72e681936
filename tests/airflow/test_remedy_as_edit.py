"""A blocked request's form opens with its remedy made, and gets through when it is sent as it opens."""

import html
import re
from collections import defaultdict
from html.parser import HTMLParser

import pytest

from campusgate import releases
from campusgate.config import remedies
from campusgate.releases.asking.remedying import follow
from campusgate.releases.asking.request_service import RequestService
from tests.prepared import set_policy

NO_TABLE = {"table_1.by": [], "table_1.rate": []}
RECORDS = NO_TABLE | {"kind": "records", "quasi_identifiers": ["effort"], "sensitive": ["passed"]}


class Filled(HTMLParser):
    """What a browser would send of a page's form, if nothing were touched."""

    def __init__(self, page):
        super().__init__()
        self.fields = defaultdict(list)
        self.name = None
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        has = dict(attributes)
        self.name = has.get("name", self.name)
        if "selected" in has or "checked" in has or has.get("type") in {"hidden", "text"}:
            self.fields[self.name].append(has["value"])

    def handle_data(self, data):
        if self.lasttag == "textarea" and data.strip():
            self.fields[self.name].append(data)


def followed(site, answers):
    """The blocked release, the page that its button opens, and the release that comes of sending that."""
    blocked = site.release(answers)
    site.work()
    assert blocked.state == "blocked"
    page = site.pages.get("zoe", f"releases/{blocked.id}/copy").text
    sent = site.post("new", Filled(page).fields)
    assert sent.status_code == 303, sent.text
    site.work()
    release = releases.Release(sent.headers["location"].rpartition("/")[2])
    assert release.state == "awaiting_approval", [result.summary for result in release.results if result.blocks]
    return blocked, html.unescape(page), release


def changes_on(page):
    return re.findall(r"<li>(.*?)</li>", page.partition("What was changed")[2].partition("</section>")[0])


def offer(institution, students, lab=None, **policy):
    dataset = {"sources": institution.sources(students=students), "requesters": ["zoe"]}
    set_policy(institution, lab, datasets={"records": dataset}, **policy)


@pytest.mark.slow
def test_a_protected_column_is_unticked(site):
    blocked, page, release = followed(site, RECORDS | {"quasi_identifiers": ["gender", "effort"]})
    assert changes_on(page) == ["“Gender” is no longer under “Columns that describe students”."]
    assert release.spec.release.listed == ["effort", "passed"]
    assert release.spec.purpose == blocked.spec.purpose
    as_it_was = site.pages.get("zoe", f"releases/{blocked.id}/copy?unchanged=true").text
    assert Filled(as_it_was).fields["quasi_identifiers"] == ["gender", "effort"] and not changes_on(as_it_was)


@pytest.mark.slow
def test_an_identifier_leaves_a_table(site, institution, roster):
    offer(institution, roster.assign(contact=roster["student_id"] + "@example.edu").head(100))
    _, page, release = followed(site, {"table_1.by": ["gender", "contact"]})
    assert changes_on(page) == ["“Contact” is no longer under “Count students by”."]
    assert release.spec.release.analyses[0].by == ["gender"]


@pytest.mark.slow
def test_rows_of_a_small_cohort_become_a_table_of_the_same_students(site, institution, roster):
    offer(institution, roster.assign(town=["A"] * 160 + ["B"] * 1040))
    _, page, release = followed(site, RECORDS | {"where.listed.town": "A"})
    assert changes_on(page) == [
        "The kind of answer is now “Counts, rates or a regression”, in place of “Real rows, made less exact”.",
        "Its table will count students by “Effort”, with the rate of “Passed”.",
    ]
    table = release.candidate.read("table_1").set_index("effort")
    assert table.loc["Total", "students"] == 160
    assert table.loc["Total", "passed_rate"] == pytest.approx(roster["passed"].head(160).mean(), abs=1e-3)
    assert "160" not in page.partition("What to change")[2].partition("</aside>")[0]


@pytest.mark.slow
def test_an_outcome_is_unticked_without_saying_what_it_gave_away(site, institution, roster):
    town = ["A"] * 300 + ["B"] * 900
    offer(institution, roster.assign(town=town, passed=roster["passed"].where(roster.index >= 300, 0)), protect=[])
    blocked, page, release = followed(site, RECORDS | {"where.listed.town": "A"})
    assert changes_on(page) == ["“Passed” is no longer under “Their results”."]
    assert "nobody passed" in blocked.result("anonymity").summary and not re.search("nobody|vary|varies", page)
    assert release.spec.release.sensitive == []


@pytest.mark.slow
def test_a_key_is_set(site, institution, roster):
    offer(institution, roster.assign(age=18 + roster.index // 2 % 40), protect=[])
    earlier = {"kind": "records", "quasi_identifiers": ["effort"], "sensitive": ["passed"]}
    (institution.folder / "earlier").mkdir()
    source = {"format": "table", "table": "students", "path": str(institution.folder / "earlier" / "students.csv")}
    roster.iloc[1:].to_csv(source["path"], index=False)
    institution.publish(institution.run([source], earlier))
    _, page, release = followed(site, RECORDS)
    assert changes_on(page) == ["“Fitting to earlier releases” is now “Blur further”."]
    assert release.spec.release.fit_to_earlier
    assert RequestService(institution.workspace, "zoe").copy(release).not_copied == []


def test_only_an_edit_that_leaves_a_whole_request_is_made(site, institution):
    service = RequestService(institution.workspace, "zoe")
    form, figures = (service.form("records", "lab", kind) for kind in ("records", "statistics"))
    answers = {"quasi_identifiers": ["effort"], "where.listed.gender": ["F"], "format": ["csv"]}
    the_only_column = "Leave out `effort`. `kind: statistics` gives rates."
    assert follow([the_only_column], form, answers, {}).answers == answers
    assert follow([the_only_column], form, answers, {"statistics": figures}).form.kind == "statistics"
    edited = follow(
        ["Take `gender` out of `where`. Or use `kind: statistics`."] * 2, form, answers, {"statistics": figures}
    )
    assert (edited.form.kind, edited.form.options(edited.answers).where, len(edited.changes)) == ("records", {}, 1)


@pytest.mark.parametrize("columns", [["a"], ["first gpa", "b, c", "d and e"]])
def test_the_columns_of_a_remedy_are_read_back(columns):
    assert remedies.left_out_in(f"{remedies.leave_out(columns)}, or set `epsilon`.") == columns
