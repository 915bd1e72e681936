from tests.institution import cli, cli_json


def test_infer_answers_on_a_plain_file(tmp_path, roster):
    path = tmp_path / "roster.csv"
    roster.assign(**{"a club": roster["gender"]}).to_csv(path, index=False)
    code, printed = cli_json("infer", path, "--protect", "Gender", "--person", "student_id")
    assert (code, printed["gates"][0]["verdict"], printed["gates"][0]["value"]) == (1, "fail", 1.0)
    done = cli(
        "infer",
        path,
        "--protect",
        "gender",
        "--person",
        "student_id",
        "--ignore",
        "a club",
        "--report",
        tmp_path / "r.html",
    )
    assert done.exit_code == 0
    assert "Which columns give gender away" in (tmp_path / "r.html").read_text()
    assert cli("infer", path, "--protect", "gendre").exit_code == 2


def test_an_empty_table_is_inconclusive(tmp_path):
    (tmp_path / "empty.csv").write_text("gender,x\n")
    code, printed = cli_json("infer", tmp_path / "empty.csv", "--protect", "gender")
    assert (code, printed["gates"][0]["verdict"]) == (1, "inconclusive")


def test_a_class_of_130_is_told_how_many_would_do(real_data):
    people = real_data / "moodle_course" / "Demographics.xlsx"
    code, printed = cli_json("infer", people, "--protect", "gender", "--person", "user", "--ignore", "Name")
    assert (code, printed["gates"][0]["verdict"]) == (1, "inconclusive")
    assert "students would do" in printed["gates"][0]["remedy"]
