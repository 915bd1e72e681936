import pytest

from campusgate.errors import BadInput, Unavailable
from campusgate.sources.reader import readable
from campusgate.warehouse import sql
from campusgate.warehouse.writing import save


def test_rows_keep_their_order_types_and_names_across_row_groups(tmp_path, monkeypatch):
    monkeypatch.setattr("campusgate.warehouse.writing.GROUP_CELLS", 1000)
    query = """SELECT range::INTEGER AS "a.b", '0' || range AS id, NULL::VARCHAR AS _fate,
        CASE WHEN range % 3 > 0 THEN TIMESTAMP '2025-02-03' - to_seconds(range) END AS time FROM range(3000)"""
    with sql.connect() as connection:
        assert save(connection, query, tmp_path / "rows") == 3000
        written, given = connection.sql(f"FROM {sql.parquet([tmp_path / 'rows'])}"), connection.sql(query)
        assert (written.description, written.fetchall()) == (given.description, given.fetchall())


def test_a_failure_late_in_the_stream_quotes_no_row(tmp_path):
    query = "SELECT CASE WHEN range = 3000000 THEN error('SECRET') END::INTEGER FROM range(3000001)"
    with sql.connect() as connection, pytest.raises(BadInput, match="damaged") as refusal, readable("file"):
        save(connection, query, tmp_path / "rows")
    assert "SECRET" not in str(refusal.value)


def test_a_file_that_cannot_be_written_is_no_fault_of_the_export(tmp_path):
    with sql.connect() as connection, pytest.raises(Unavailable, match="could not be written"):
        save(connection, "SELECT 1", tmp_path / "gone" / "rows")
