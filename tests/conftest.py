import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

from campusgate.sample.university import generate
from tests.institution import Institution, table_sources
from tests.noise import draw_noise

# The same examples each time, so that a failure is the change's. `--hypothesis-profile=default` draws new ones.
settings.register_profile("repeatable", derandomize=True)
settings.load_profile("repeatable")


def pytest_addoption(parser):
    parser.addoption("--noise", type=int, default=0, help="Try the tests with other draws of the privacy noise.")


# Each fixture and each test begins the noise afresh, so its draws do not depend on which tests ran before it.
def pytest_fixture_setup(request):
    draw_noise(request.config)


def pytest_runtest_call(item):
    draw_noise(item.config)


@pytest.fixture(autouse=True)
def isolated(tmp_path, tmp_path_factory, monkeypatch):
    """No test sees the developer's own workspace, and errors keep their messages."""
    monkeypatch.setenv("CAMPUSGATE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("CAMPUSGATE_DEBUG", "1")
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path_factory.getbasetemp() / "airflow"))
    monkeypatch.setenv("LOGNAME", "steward")
    for name in ("CAMPUSGATE_POLICY", "CAMPUSGATE_LEDGER", "CAMPUSGATE_KEY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def institution(tmp_path):
    return Institution(tmp_path)


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("CAMPUSGATE_TEST_DATA")
    if not folder:
        pytest.skip("CAMPUSGATE_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def university():
    return generate(3000, seed=1)


@pytest.fixture(scope="session")
def university_sources(university, tmp_path_factory):
    folder = tmp_path_factory.mktemp("university")
    university.write(folder)
    return table_sources(folder, "students", "enrollments", "activity")


@pytest.fixture
def roster():
    """Students whose effort tells whether they pass, and nothing about their gender."""
    random = np.random.default_rng(0)
    effort = random.integers(0, 4, 1200)
    return pd.DataFrame(
        {
            "student_id": [f"S{number:06d}" for number in range(1200)],
            "gender": np.tile(["F", "M"], 600),
            "effort": effort,
            "passed": (random.random(1200) < np.array([0.1, 0.15, 0.85, 0.9])[effort]).astype(int),
        }
    )
