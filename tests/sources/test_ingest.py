import duckdb
import pandas as pd
import pytest

from campusgate.config import Source
from campusgate.errors import BadInput
from campusgate.sources.ingest import ingest
from campusgate.storage import file_digest


def load(institution, name, content, table="students", **settings):
    path = institution.folder / name
    if content is not None:
        path.write_text(content)
    return ingest([Source(format="table", path=path, table=table, **settings)], institution.workspace)


def rows(snapshot, query):
    with snapshot.connect() as connection:
        return connection.execute(query).fetchall()


def test_values_stay_as_written(institution):
    content = "Banner ID, Sex ,zip,job\n007,F,01010,None\n"
    snapshot = load(institution, "s.csv", content, columns={"student_id": "banner id"})
    assert rows(snapshot, "SELECT student_id, sex, zip, job FROM students") == [("007", "F", "01010", "None")]
    path = institution.folder / "s.csv"
    assert snapshot.manifest.inputs == {str(path): file_digest(path)}


@pytest.mark.parametrize("name", ["s.csv.gz", "s.tsv", "s.parquet", "s.jsonl", "s.xlsx"])
def test_every_kind_of_file_gives_the_same_table(institution, name):
    table, path = pd.DataFrame({"student_id": ["01", "02"], "age": [19, 20]}), institution.folder / name
    {
        "s.csv.gz": lambda: table.to_csv(path, index=False),
        "s.tsv": lambda: table.to_csv(path, index=False, sep="\t"),
        "s.parquet": lambda: table.to_parquet(path),
        "s.jsonl": lambda: table.to_json(path, orient="records", lines=True),
        "s.xlsx": lambda: table.to_excel(path, index=False),
    }[name]()
    assert rows(load(institution, name, None), "FROM students ORDER BY 1") == [("01", "19"), ("02", "20")]


def test_every_row_is_loaded_or_quarantined_with_a_reason(institution):
    content = "student_id,term,course,score\n1,T,A,70\n2,T,A,high\n,T,A,50\n3,T,A,60,extra\n"
    (account,) = load(institution, "e.csv", content, table="enrollments").manifest.loads
    assert (account.rows, account.loaded) == (4, 1)
    assert account.quarantined == {
        "score is not a number": 1,
        "student_id is empty": 1,
        "the line is not a row of this table": 1,
    }


def test_students_without_ids_are_numbered_across_files(institution):
    for name in ("a1.csv", "a2.csv"):
        (institution.folder / name).write_text(f"gender,file\nF,{name}\nM,{name}\n")
    found = rows(load(institution, "a*.csv", None), "SELECT student_id FROM students ORDER BY 1")
    assert found == [("1",), ("2",), ("3",), ("4",)]


def test_the_same_bytes_are_the_same_snapshot_and_it_cannot_be_changed(institution):
    first = load(institution, "s.csv", "student_id\n1\n")
    assert load(institution, "renamed.csv", "student_id\n1\n").id == first.id
    assert load(institution, "s.csv", "student_id\n2\n").id != first.id
    with pytest.raises(duckdb.Error):
        rows(first, "DELETE FROM students")


def test_a_wrong_header_suggests_the_right_one(institution):
    with pytest.raises(BadInput, match="did you mean 'Banner ID'"):
        load(institution, "s.csv", "Banner ID\n1\n", columns={"student_id": "Baner ID"})
