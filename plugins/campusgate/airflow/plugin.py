"""The plugin that Airflow loads by entry point."""

from airflow.plugins_manager import AirflowPlugin


class CampusgatePlugin(AirflowPlugin):
    name = "campusgate"
