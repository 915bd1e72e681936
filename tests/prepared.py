"""A release that awaits approval. It is built once, and put back as it was for each test that asks."""

import shutil
from types import SimpleNamespace

from campusgate import releases
from campusgate.ledger import keys
from tests.institution import Institution

FEATURES = {"kind": "features", "table": "students", "target": "passed"}
SCRIPT = "=1+1 <script>alert(1)</script>"
_built = SimpleNamespace(institution=None, release=None)


def set_policy(institution, lab=None, **settings):
    """Every reviewer has a login and a key, and ida is an auditor."""
    reviewers = {
        name: {"airflow_user": name, "public_key": keys.public_text(key)} for name, key in institution.keys.items()
    }
    lab = {"destination": str(institution.outbox), "destroy_after_days": 365} | (lab or {})
    institution.set_policy(reviewers=reviewers, auditors="ida", recipients={"lab": lab}, **settings)


def awaiting_release(request):
    """Moves the test's `institution` to the release's folder, since a frozen policy holds absolute paths."""
    base = request.getfixturevalue("tmp_path_factory").getbasetemp()
    folder, copy = base / "prepared", base / "prepared-copy"
    request.getfixturevalue("monkeypatch").setenv("CAMPUSGATE_HOME", str(folder / "home"))
    shutil.rmtree(folder, ignore_errors=True)
    if _built.release:
        shutil.copytree(copy, folder)
    else:
        folder.mkdir()
        made = _built.institution = Institution(folder)
        set_policy(made)
        release = made.run(made.sources(students=request.getfixturevalue("roster")), FEATURES, purpose=SCRIPT)
        assert release.state == "awaiting_approval"
        shutil.copytree(folder, copy)
        _built.release = release.id
    vars(request.getfixturevalue("institution")).update(vars(_built.institution))
    return releases.Release(_built.release)
