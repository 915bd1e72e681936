"""Runs again, just before a delivery, the gates whose answer can change with the day or with a list of students."""

from campusgate import registry
from campusgate.gates.gate import find_gate
from campusgate.releases.release import RefusedByGates, Release


def check_gates_again(release: Release) -> None:
    """Refuse the release if one of its kind's `delivery_gates` would block it now."""
    kind = release.spec.release.kind
    for name in registry.kind(kind).delivery_gates:
        result = find_gate(name, kind)(release.context())
        if result and result.blocks:
            found = f"{result.summary} {result.remedy}"
            raise RefusedByGates(f"Release {release.id} no longer passes the {name} gate. {found}")
