"""Imported once by a Celery worker, so that the tasks that it forks need not each spend seconds on imports."""

import importlib
import os
import pkgutil

# Numerical libraries' thread pools do not survive a fork, so nothing here may compute.
LIBRARIES = ("pandas", "pyarrow.parquet", "great_expectations", "lightgbm", "matplotlib.figure", "scipy.stats")
PACKAGES = ("campusgate.releases", "campusgate.releases.kinds", "campusgate.gates")

os.environ["GX_ANALYTICS_ENABLED"] = "false"
for name in (*LIBRARIES, "campusgate.airflow.dags"):
    importlib.import_module(name)
for name in PACKAGES:
    for module in pkgutil.iter_modules(importlib.import_module(name).__path__):
        importlib.import_module(f"{name}.{module.name}")
