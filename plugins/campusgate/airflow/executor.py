"""Airflow's local executor, whose workers are forked after campusgate's libraries are imported."""

import importlib

from airflow.executors.local_executor import LocalExecutor


class WarmLocalExecutor(LocalExecutor):
    def start(self) -> None:
        importlib.import_module("campusgate.airflow.preload")
        super().start()
