import shutil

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


@pytest.fixture
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert program, "The live tests need Chromium on the PATH"
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=program, args=["--disable-quic"], timeout=300_000)
        yield launched
        launched.close()


@pytest.fixture(autouse=True)
def no_cloud(monkeypatch):
    """S3 clients get their keys from the tests, and must not look for any others."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
