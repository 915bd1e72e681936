import pytest

from campusgate.config import load_spec
from campusgate.sample.university import generate
from campusgate.sources.ingest import ingest
from tests.institution import cli, cli_json
from tests.sources import lms_writers


@pytest.mark.parametrize("file", lms_writers.WRITERS)
def test_each_lms_export_is_recognised(tmp_path, file):
    format, write = lms_writers.WRITERS[file]
    write(lms_writers.events_of(generate(2).activity), tmp_path / file)
    code, found = cli_json("inspect", tmp_path / file)
    assert (code, found["files"][0]["format"]) == (0, format)


def test_the_starter_spec_loads_the_files_and_no_value_is_shown(exports):
    exports.write("in/people.csv", "Banner ID;Surname;Sex\n007;Vale;F\n")
    exports.write("in/clicks.csv", "User,Timestamp,Component\n007,2025-02-03 10:00,quiz\n")
    done = cli("inspect", exports.folder / "in", "--spec", exports.folder / "new.yml")
    assert "Surname" in done.stdout and "Vale" not in done.stdout
    exports.snapshot = ingest(load_spec(exports.folder / "new.yml").sources, exports.workspace)
    assert exports.rows("FROM students") == [("007", "F")]
    assert exports.rows("SELECT student_id, activity_type FROM activity") == [("007", "quiz")]
    assert cli("inspect", exports.folder / "in", "--spec", exports.folder / "new.yml").exit_code == 2


def test_a_file_without_a_header_is_not_shown(exports):
    done = cli("inspect", exports.write("a.csv", "S001234,Vale,F\nS001235,Lund,M\n"))
    assert (done.exit_code, "Vale" in done.output) == (2, False)
