import asyncio
from collections import defaultdict
from types import SimpleNamespace

import pytest


def test_an_arrival_is_announced_once_and_only_when_the_files_have_settled(exports, monkeypatch):
    from campusgate.airflow import arrivals

    def announcements(*steps):
        """The polls at which a new trigger fires, with one step taken after each poll."""
        fired, taken = [], []

        async def pause(_seconds):
            if len(taken) == len(steps):
                raise TimeoutError
            step = steps[len(taken)]
            taken.append(step and exports.write(*step))

        async def watch():
            async for _ in arrivals.ArrivalTrigger("study", [str(exports.folder / "in")], 60).run():
                fired.append(len(taken))

        monkeypatch.setattr(arrivals, "asyncio", SimpleNamespace(sleep=pause, to_thread=asyncio.to_thread))
        with pytest.raises(TimeoutError):
            asyncio.run(watch())
        return fired

    assert announcements(("in/a.csv", "1"), ("in/a.csv", "12"), None, None) == [3]
    assert announcements(None, ("in/b.csv.part", "1"), None, ("in/b.csv", "1"), None) == [5]


def test_a_dag_waits_for_its_exports_loads_them_side_by_side_and_updates_the_snapshot(institution, roster):
    from campusgate.airflow import release_dags, snapshot

    sources = institution.sources(students=roster, enrollments=roster[["student_id"]])
    institution.spec(sources, {"kind": "features", "target": "passed"}, schedule="on_arrival")
    dag = release_dags(institution.folder, default_args={"owner": "data"})["release_study"]
    (arrival,) = dag.schedule
    assert arrival.watchers[0].trigger.patterns == [source["path"] for source in sources]
    ingest = dag.get_task("study.ingest")
    assert (ingest.owner, ingest.retries) == ("data", 2)
    assert ingest.upstream_task_ids == {"study.load_1", "study.load_2"}
    context = {"run_id": "one", "outlet_events": defaultdict(SimpleNamespace)}
    for task in ("load_2", "load_1", "ingest"):
        dag.get_task(f"study.{task}").execute(context)
    assert context["outlet_events"][snapshot("study")].extra["rows"]["students"] == 1200
