import json
from itertools import product

import pandas as pd
import pytest
from typer.testing import CliRunner

from campusgate.cli import app

SIZES = {
    ("Art", "F"): 2,
    ("Art", "M"): 30,
    ("Law", "F"): 20,
    ("Law", "M"): 25,
    ("=Maths", "F"): 40,
    ("=Maths", "M"): 51,
}


def tabulate(*arguments):
    result = CliRunner().invoke(app, ["tabulate", *map(str, arguments), "--json"])
    return result.exit_code, json.loads(result.stdout)


def by_labels(result):
    return {tuple(cell.values())[:-1]: cell["students"] for cell in result["cells"]}


@pytest.fixture
def enrolments(tmp_path):
    """Each student has a row in two terms."""
    students = pd.DataFrame([cell for cell, size in SIZES.items() for _ in range(size)], columns=["field", "sex"])
    students["student_id"] = [f"S{number:05}" for number in students.index]
    students["school"] = students.field.map({"Art": "Arts", "Law": "Arts", "=Maths": "Science"})
    students.merge(pd.DataFrame({"term": ["Fall", "Spring"]}), how="cross").to_csv(tmp_path / "rows.csv", index=False)
    return tmp_path / "rows.csv"


def test_students_are_counted_and_the_written_table_passes_its_own_audit(enrolments, tmp_path):
    code, result = tabulate(enrolments, "--by", "field", "--by", "sex", "--out", tmp_path / "table.csv")
    cells = by_labels(result)
    assert (code, result["person"], cells["Total", "Total"]) == (0, "student_id", "168")
    assert {labels for labels, text in cells.items() if text == "*"} == {(f, s) for f in ("Art", "Law") for s in "FM"}
    assert "'=Maths,F,40" in (tmp_path / "table.csv").read_text()
    code, result = tabulate(tmp_path / "table.csv", "--audit", "--by", "field", "--by", "sex")
    assert (code, result["hidden"], result["narrowed"]) == (0, 4, [])


def test_a_student_counts_once_in_a_margin_of_a_hierarchy(enrolments):
    cells = by_labels(tabulate(enrolments, "--by", "school/field", "--by", "term")[1])
    assert cells["Arts", "Total", "Fall"] == cells["Arts", "Total", "Total"] == "77"
    assert ("Science", "Art", "Fall") not in cells


def test_rounding_sums_first_and_joins_the_lowest_bands(enrolments):
    cells = by_labels(tabulate(enrolments, "--by", "field", "--by", "sex", "--round", "hesa")[1])
    assert (cells["Art", "F"], cells["=Maths", "M"], cells["Total", "Total"]) == ("<8", "50", "170")


def test_the_audit_works_out_a_grid_that_was_suppressed_by_hand(tmp_path):
    path = tmp_path / "grid.csv"
    path.write_text('field,F,M,Total\nArt,<10,*,32\nLaw,20,"1,025","1,045"\nTotal,22,"1,055","1,077"\n')
    code, result = tabulate(path, "--audit", "--by", "field")
    assert code == 1
    assert [(cell["low"], cell["high"], cell["may_be_small"]) for cell in result["narrowed"]] == [
        (2, 2, True),
        (30, 30, False),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--by", "student_id"], "names students"),
        (["--by", "feild"], "field"),
        (["--by", "sex", "--by", "sex"], "different columns"),
        (["--by", "sex", "--round", "2"], "--round takes"),
        (["--by", "field", "--total", "law"], "like the margins"),
        (["--by", "sex", "--audit"], "no row or column is labelled"),
    ],
)
def test_bad_input_is_explained(enrolments, options, message):
    code, result = tabulate(enrolments, *options)
    assert code == 2
    assert message in result["error"]


def results_file(tmp_path, counts, columns=("programme", "passed")):
    rows = pd.DataFrame([cell for cell, size in counts.items() for _ in range(size)], columns=columns)
    rows.to_csv(tmp_path / "results.csv", index=False)
    return tmp_path / "results.csv"


def possible_passes(cells, sizes, programme):
    """What a reader who knows each programme's size makes of one's passes, by trying every table."""

    def fits(text, count):
        return text == "*" or int(text) == count

    found = set()
    for passes in product(*(range(size + 1) for size in sizes.values())):
        table = dict(zip(sizes, passes, strict=True)) | {"Total": sum(passes)}
        whole = sizes | {"Total": sum(sizes.values())}
        if all(fits(cells[own, "yes"], yes) and fits(cells[own, "no"], whole[own] - yes) for own, yes in table.items()):
            found.add(table[programme])
    return found


@pytest.mark.parametrize("by", [["--by", "programme", "--by", "passed"], ["--by", "programme/passed"]])
@pytest.mark.parametrize(("result", "size"), [("no", 30), ("yes", 30), ("no", 5)])
def test_a_group_in_which_everyone_has_one_result_is_not_shown(tmp_path, by, result, size):
    others = {("Law", "yes"): 14, ("Law", "no"): 11, ("Maths", "yes"): 20, ("Maths", "no"): 15}
    cells = by_labels(tabulate(results_file(tmp_path, {("Art", result): size} | others), *by)[1])
    assert len(possible_passes(cells, {"Art": size, "Law": 25, "Maths": 35}, "Art")) >= 4
    assert cells["Total", "Total"] == str(size + 60)
    assert {cells["Law", "yes"], cells["Maths", "yes"]} != {"*"}


def test_rounding_does_not_show_that_a_whole_group_failed(tmp_path):
    """To someone who knows that 28 study art, a rounded 30 would be all of them."""
    path = results_file(tmp_path, {("Art", "no"): 28, ("Law", "yes"): 40, ("Law", "no"): 31})
    cells = by_labels(tabulate(path, "--by", "programme", "--by", "passed", "--round", "hesa")[1])
    assert (cells["Art", "no"], cells["Art", "yes"], cells["Art", "Total"]) == ("*", "*", "30")


def test_results_that_exclude_each_other_hide_nothing(tmp_path):
    path = results_file(tmp_path, {("1", "0"): 40, ("0", "0"): 20, ("0", "1"): 15}, ["passed", "withdrew"])
    assert "*" not in by_labels(tabulate(path, "--by", "passed", "--by", "withdrew")[1]).values()


def test_a_result_that_everyone_has_is_refused(tmp_path):
    code, result = tabulate(results_file(tmp_path, {("Art", "no"): 30}), "--by", "programme", "--by", "passed")
    assert code and "everyone has the same passed" in str(result)
