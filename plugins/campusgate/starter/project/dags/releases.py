"""One Airflow DAG for each spec in include/releases."""

from pathlib import Path

from campusgate.airflow import release_dags

globals().update(release_dags(Path(__file__).parent.parent / "include" / "releases"))
