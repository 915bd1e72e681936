import pytest


@pytest.fixture(scope="session")
def postgres():
    from tests.live.postgres import running_postgres

    with running_postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    """The SQLAlchemy URL of a new, empty database."""
    return postgres.url(postgres.create_database())
