import pytest


@pytest.fixture(autouse=True)
def airflow_home(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path_factory.getbasetemp() / "airflow"))
