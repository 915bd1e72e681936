import pandas as pd
import pytest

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
