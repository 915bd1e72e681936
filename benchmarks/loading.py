"""Loading exports, beside a bare DuckDB read of the same files and write to Parquet.

python benchmarks/loading.py [--oulad FOLDER] [--rows N] [--only NAME]    each format, and adding a day to a term
python benchmarks/loading.py --rows 100000000 --only moodle_log_table    memory; needs 15 GB of disk

Every measurement has a process of its own, and leaves out its imports.
"""

import argparse
import multiprocessing
import resource
import shutil
import tempfile
import time
from pathlib import Path

import duckdb
import pandas  # noqa: F401  DuckDB imports it on first use

from campusgate.config import Source
from campusgate.sources.ingest import ingest
from campusgate.warehouse import sql
from campusgate.workspace import Workspace

DAYS = 100
# Unless --rows says otherwise. Wider rows are fewer, so that each format takes about as long.
ROWS = {"table": 4_000_000, "moodle_log_table": 1_500_000, "moodle_logs": 750_000, "day": 1_000_000}
JSON_ROWS = 400_000
EVENTS = """
    SELECT n, 1000 + hash(n) % 20000 AS user, 2 + (hash(n) % 20000 * 7 + hash(n, 1) % 4) % 800 AS course,
           hash(n, 2) % 5000 AS item, md5(n::VARCHAR)::UUID AS id, ['page', 'quiz', 'forum'][1 + item::INT % 3] AS kind,
           TIMESTAMP '2025-01-13' + to_seconds(n * 86400 // {per_day}) AS at,
           strftime("at", '%Y-%m-%dT%H:%M:%SZ') AS iso
    FROM range({first}, {last}) AS events(n)"""
REQUEST = """{'timestamp': iso, 'user_id': user, 'course_id': course, 'url': '/courses/' || course || '/pages/' || item,
    'http_method': 'GET', 'http_status': 200, 'remote_ip': '192.0.2.1', 'session_id': id, 'participated': false,
    'web_application_controller': 'wiki_pages', 'web_application_action': 'show', 'user_agent': 'Mozilla/5.0 (X11)'}"""
# name: file, the columns that are written
FORMATS = {
    "table": ("activity.csv", 'user AS student_id, course, "at" AS time, item, kind AS activity_type'),
    "moodle_log_table": (
        "log.csv",
        """n AS id, '\\mod_' || kind || '\\event\\course_module_viewed' AS eventname, 'mod_' || kind AS component,
        'viewed' AS action, 'r' AS crud, 2 AS edulevel, 70 AS contextlevel, item AS contextinstanceid, user AS userid,
        course AS courseid, 0 AS anonymous, epoch("at")::BIGINT AS timecreated, 'web' AS origin, '192.0.2.1' AS ip""",
    ),
    "moodle_logs": (
        "logs.csv",
        """'Course ' || course AS Course, strftime("at", '%-d/%m/%y, %H:%M:%S') AS Time,
        'User ' || user AS "User full name",
        '-' AS "Affected user", 'Page: ' || item AS "Event context", kind AS Component, 'Viewed' AS "Event name",
        format('The user with id ''{}'' viewed the ''{}'' activity with course module id ''{}''.', user, kind, item)
        AS Description, 'web' AS Origin, '192.0.2.1' AS "IP address" """,
    ),
    "canvas_data": ("part.json.gz", f"{{'ts': iso, 'action': 'U'}} AS meta, {{'id': id}} AS key, {REQUEST} AS value"),
    "caliper": (
        "events.jsonl",
        """'urn:uuid:' || id AS id, 'ViewEvent' AS type, 'Viewed' AS action, iso AS eventTime,
        {'id': 'https://example.edu/users/' || user, 'type': 'Person'} AS actor,
        {'id': 'https://example.edu/items/' || item, 'type': 'WebPage'} AS object,
        {'id': 'https://example.edu/courses/' || course, 'type': 'CourseSection'} AS "group" """,
    ),
    "xapi": (
        "statements.jsonl",
        """id, iso AS timestamp, {'account': {'homePage': 'https://example.edu', 'name': user::VARCHAR}} AS actor,
        {'id': 'http://id.tincanapi.com/verb/viewed', 'display': {'en': 'viewed'}} AS verb,
        {'id': 'https://example.edu/items/' || item, 'definition': {'type': 'https://example.edu/' || kind}} AS object,
        {'contextActivities': {'grouping': [{'id': 'https://example.edu/courses/' || course,
            'definition': {'type': 'https://example.edu/course'}}]}} AS context""",
    ),
}


def write(format, path, first, last, per_day):
    path.parent.mkdir(parents=True, exist_ok=True)
    events = EVENTS.format(first=first, last=last, per_day=per_day)
    kind = "json" if ".json" in path.name else "csv"
    with sql.connect() as connection:
        connection.execute(f"COPY (SELECT {FORMATS[format][1]} FROM ({events})) TO '{path}' (FORMAT {kind})")


def bare(paths, folder):
    with duckdb.connect() as connection:
        connection.execute("SET enable_progress_bar = false")
        for path in paths:
            connection.execute(f"COPY (FROM '{path}') TO '{folder / 'bare.parquet'}'")


def ours(format, path, home):
    source = Source(format=format, path=path, table="activity" if format == "table" else None)
    manifest = ingest([source], Workspace(home)).manifest
    assert manifest.rows["activity"] and not any(load.quarantined for load in manifest.loads)


def _timed(work, arguments):
    wall, cpu = time.perf_counter(), time.process_time()
    work(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return time.perf_counter() - wall, time.process_time() - cpu, peak


def apart(work, *arguments):
    """Seconds, CPU seconds and peak GB."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_timed, (work, arguments))


def row(name, measured, against):
    cells = [f"{wall:.1f} s ({cpu:.1f} s CPU)" for wall, cpu, _ in (measured, against)]
    ratios = f"{measured[0] / against[0]:.2f} ({measured[1] / against[1]:.2f} CPU)"
    print(f"| {name} | {cells[0]} | {cells[1]} | {ratios} | {measured[2]:.2f} GB |", flush=True)


def one_more_day(folder, per_day):
    def day(number, into):
        write("canvas_data", folder / into / f"{number:03d}.json.gz", number * per_day, (number + 1) * per_day, per_day)

    for number in range(DAYS):
        day(number, "term")
    apart(ours, "canvas_data", folder / "term", folder / "home")
    for into in ("term", "alone"):
        day(DAYS, into)
    added = apart(ours, "canvas_data", folder / "term", folder / "home")
    alone = apart(ours, "canvas_data", folder / "alone", folder / "empty")
    row(f"A day of {per_day:,} Canvas requests added to {DAYS}, against that day alone", added, alone)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--oulad", type=Path)
    parser.add_argument("--rows", type=int)
    parser.add_argument("--only", action="append", choices=[*FORMATS, "oulad", "day"])
    options = parser.parse_args()
    print("| Export | campusgate | Bare DuckDB | Ratio | Peak memory |\n|---|---|---|---|---|")
    for name in options.only or ["oulad", *FORMATS, "day"]:
        folder = Path(tempfile.mkdtemp())
        rows = options.rows or ROWS.get(name, JSON_ROWS)
        try:
            if name == "day":
                one_more_day(folder, rows // DAYS)
            elif name != "oulad":
                path = folder / FORMATS[name][0]
                apart(write, name, path, 0, rows, rows // DAYS)
                row(
                    f"{name}, {rows:,} rows",
                    apart(ours, name, path, folder / "home"),
                    apart(bare, [path], folder),
                )
            elif options.oulad:
                files = [next(options.oulad.glob(f"{stem}.csv*")) for stem in ("studentInfo", "vle", "studentVle")]
                row("OULAD", apart(ours, name, options.oulad, folder / "home"), apart(bare, files, folder))
            else:
                print("| OULAD | skipped: give --oulad | | | |")
        finally:
            shutil.rmtree(folder)


if __name__ == "__main__":
    main()
