"""Searches what the stack has written for students' values and gates' findings."""

from campusgate import releases
from campusgate.ledger import Ledger
from campusgate.ledger.events import Rechecked
from tests.live.on_celery.project import MARKER

WRITTEN = ("logs/*", "airflow/logs/**/*.log", "audit/*", "workspace/audits/*/*", "workspace/releases/*/report.html")


def task_logs(stack):
    return [path.read_text() for path in stack.folder.glob("airflow/logs/dag_id=*/**/*.log")]


def findings_in_logs(stack):
    """The summaries of gates that some task's log quotes."""
    logs = "\n".join(task_logs(stack))
    gates = []
    for record in Ledger(stack.workspace).records():
        gates += [*record.gates.values(), *(gate for entry in record.all(Rechecked) for gate in entry.details.gates)]
    return [gate.summary for gate in gates if gate.summary and gate.summary[:40] in logs]


def everything_written(stack):
    """The text of each log, audit, report, database table and release's page, by its place."""
    releases.audit(stack.workspace).write(stack.folder / "audit")
    texts = {
        str(path): path.read_bytes().decode(errors="replace")
        for pattern in WRITTEN
        for path in stack.folder.glob(pattern)
    }
    for database in stack.databases:
        tables = stack.query("SELECT tablename FROM pg_tables WHERE schemaname = 'public'", database=database)
        for (table,) in tables:
            rows = stack.query(f'SELECT one::text FROM "{table}" AS one', database=database)
            texts[table] = "\n".join(row for (row,) in rows)
    for record in Ledger(stack.workspace).records():
        texts[record.id] = stack.client("ben").get(f"/campusgate/releases/{record.id}").raise_for_status().text
    return texts


def marked(texts):
    """The places whose text has the marker that every student's id has."""
    spellings = (MARKER.lower(), MARKER.encode().hex())  # Binary columns come as hexadecimal.
    return [place for place, text in texts.items() if any(word in text.lower() for word in spellings)]
