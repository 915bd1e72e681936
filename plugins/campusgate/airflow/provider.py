"""What Airflow's provider discovery reads."""

from typing import Any


def get_provider_info() -> dict[str, Any]:
    return {"package-name": "campusgate", "name": "campusgate", "description": "Gated releases of student data"}
