"""The searches for leaks read what they should. They run once more when the stack ends, on what every test left."""

import pytest

from tests.live.on_celery import leaks
from tests.live.on_celery.project import BY_GENDER

pytestmark = pytest.mark.live


def test_no_log_table_or_report_has_a_students_value_and_no_log_a_finding(stack):
    stack.trigger("malformed")
    (release,) = stack.awaiting("logged", BY_GENDER)
    assert stack.ending("malformed") == "failed"

    assert any(f"{stack.url}/campusgate/releases/{release.id}" in log for log in leaks.task_logs(stack))
    assert leaks.findings_in_logs(stack) == []
    texts = leaks.everything_written(stack)
    assert any("task_id=malformed.ingest" in place for place in texts)
    assert texts["campusgate_ledger"] and texts["task_instance"] and texts[release.id]
    assert any(text for place, text in texts.items() if place.startswith("xcom"))
    assert leaks.marked(texts) == []
