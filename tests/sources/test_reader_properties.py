"""Generated tables, saved in the ways that people save them."""

import csv
import gzip
import io
import json
from collections import Counter
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from campusgate.sources.reader import read_whole
from campusgate.warehouse import sql
from tests.sources.test_reader import workbook, zipped

HEADER = ["student_id", "town", "gpa", "note"]
WORDS = st.text("abzéñüÉ07 ,;|\t\"'\n", min_size=1, max_size=8).map(lambda text: f"a{text}z")
ROWS = st.lists(
    st.tuples(
        st.integers(0, 9999).map("{:05d}".format),
        st.sampled_from(["Besançon", "None", "NA", "New York", None]),
        st.none() | st.integers(0, 400).map(lambda points: f"{points / 100:.2f}"),
        st.none() | WORDS,
    ),
    min_size=1,
    max_size=12,
)
SEEDED = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


@pytest.fixture(scope="module")
def connection():
    with sql.connect() as connection:
        yield connection


@st.composite
def as_text(draw, header, rows):
    separator, ending = draw(st.sampled_from(",;\t|")), draw(st.sampled_from(["\n", "\r\n", "\r"]))
    lines = [list(row) for row in [header, *rows]]
    if separator != "," and "gpa" in header and draw(st.booleans()):
        for line in lines:
            line[2] = line[2] and line[2].replace(".", ",")
    for at in draw(st.lists(st.integers(1, len(lines)), max_size=2)):
        lines.insert(at, draw(st.sampled_from([[], [""] * len(header)])))
    title = draw(st.sampled_from([[], [["Students in autumn"], []]]))
    # With "\r" for line ends, `csv` would leave a "\n" unquoted.
    quoting = csv.QUOTE_ALL if ending == "\r" or draw(st.booleans()) else csv.QUOTE_MINIMAL
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator=ending, quoting=quoting).writerows(
        title + lines
    )
    content = text.getvalue().encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))
    return draw(st.sampled_from([bytes, gzip.compress, lambda packed: zipped(**{"a.csv": packed})]))(content)


def as_json(rows):
    return "".join(json.dumps(dict(zip(HEADER, row, strict=True))) + "\n" for row in rows).encode()


def as_parquet(rows):
    columns = [pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)]
    pq.write_table(pa.table(columns, names=HEADER), content := io.BytesIO())
    return content.getvalue()


def read_back(connection, path, content):
    path.write_bytes(content)
    export = read_whole(connection, path, "saved")
    return export.columns, connection.execute("FROM saved").fetchall()


@settings(SEEDED, max_examples=80)
@given(rows=ROWS, data=st.data())
def test_a_table_saved_as_text_reads_back(connection, tmp_path, rows, data):
    assert read_back(connection, tmp_path / "a.csv", data.draw(as_text(HEADER, rows))) == (HEADER, rows)


@settings(SEEDED, max_examples=10)
@given(rows=ROWS)
def test_a_table_saved_in_another_format_reads_back(connection, tmp_path, rows):
    for content in (workbook(data=[HEADER, *rows]), as_json(rows), as_parquet(rows)):
        assert read_back(connection, tmp_path / "saved", content) == (HEADER, rows)


# What a row should come to, and its cells after the event's id.
EVENTS = {
    "loaded": [["7", "2025-02-03 10:00:00", "2"], ["007", "2025-02-04T09:30:00Z", "1.0"]],
    "skipped": [["staff", "2025-02-03 11:00:00", "1"]],
    "quarantined": [["", "2025-02-03", "1"], ["7", "2025-02-30", "1"], ["7", "2025-02-03", "1.5"], ["7", "", "1"]],
}
EVENTS["quarantined"].append(["7", "2025-02-03", "1", "a further cell"])
FATES = st.lists(st.sampled_from([(fate, row) for fate, rows in EVENTS.items() for row in rows]), max_size=10)


@settings(SEEDED, max_examples=15)
@given(fates=FATES, repeats=st.integers(0, 2), data=st.data())
def test_every_row_is_loaded_skipped_or_quarantined(exports, fates, repeats, data):
    fates = [("loaded", EVENTS["loaded"][0])] * 12 + fates
    rows = [[f"e{at}", *row] for at, (_, row) in enumerate(fates)]
    path = exports.folder / f"{uuid4()}.csv"
    path.write_bytes(data.draw(as_text(["id", "student_id", "time", "count"], rows + rows[:repeats])))
    source = {"format": "table", "table": "activity", "path": path, "columns": {"event_id": "id"}, "staff": "staff"}
    snapshot = exports.load(source)
    found = {kind: sum(exports.total(kind).values()) for kind in ("skipped", "quarantined")}
    found["loaded"] = len(exports.rows("FROM activity"))
    assert Counter(found) == Counter(fate for fate, _ in fates) + Counter(skipped=repeats)
    assert snapshot.manifest.loads[0].rows == len(rows) + repeats
    with (snapshot.folder / "quarantine.csv").open(encoding="utf-8") as listed:
        assert len(list(csv.DictReader(listed))) == found["quarantined"]
