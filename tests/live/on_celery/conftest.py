import pytest


@pytest.fixture(scope="package")
def sftp(tmp_path_factory):
    from tests.live.destinations import SftpServer

    with SftpServer(tmp_path_factory.mktemp("sftp")) as server:
        yield server


@pytest.fixture(scope="package")
def airflow(tmp_path_factory, postgres, sftp):
    """One stack for all these tests. Whichever of them ran, what they left is searched for leaks at the end."""
    from tests.live.on_celery import leaks
    from tests.live.on_celery.project import write_project
    from tests.live.on_celery.stack import Stack

    stack = Stack(tmp_path_factory.mktemp("stack"), postgres)
    write_project(stack, sftp)
    with stack.running():
        yield stack
        with pytest.MonkeyPatch.context() as monkeypatch:
            stack.enter(monkeypatch)
            assert leaks.findings_in_logs(stack) == []
            assert leaks.marked(leaks.everything_written(stack)) == []


@pytest.fixture
def stack(airflow, isolated, monkeypatch):
    airflow.enter(monkeypatch)
    return airflow
