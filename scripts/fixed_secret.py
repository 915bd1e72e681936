"""A workspace for invented students, in which every run gets the same verdicts."""

import json

from campusgate.workspace import SECRET_FORMAT, Workspace


def fix_secret(workspace: Workspace) -> None:
    """The gates' seeds follow the secret. Anyone could forge this workspace's ledger, so never use it for real data."""
    (workspace.folder() / "secret.json").write_text(json.dumps({"format": SECRET_FORMAT, "secret": "00" * 32}))
