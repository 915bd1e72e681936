"""What the policy may say about a destination, and what a recipient can check."""

import json
from pathlib import Path

import pyrage
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from campusgate.config import load_policy
from campusgate.errors import BadInput
from campusgate.ledger import keys
from tests.institution import cli_json
from tests.prepared import FEATURES, awaiting_release, set_policy

HOST_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5"


@pytest.mark.parametrize(
    ("lab", "problem"),
    [
        ({"destination": "sftp://us:hunter2@lab.example/in", "host_key": HOST_KEY}, "keep passwords"),
        ({"destination": "sftp://lab.example/in", "host_key": HOST_KEY}, "name the account"),
        ({"destination": "sftp://us@lab.example/in"}, "host_key: required"),
        ({"destination": "sftp://us@lab.example/in", "host_key": "SHA256:abc"}, "not an SSH host key"),
        ({"destination": "simplecache::s3://lab/in"}, "one URL"),
        ({"destination": "s3://lab/in", "endpoint": "http://store.example"}, "https://"),
        ({"destination": "out", "endpoint": "https://store.example"}, "only for a destination that begins s3"),
        ({"destination": "out", "encrypt_to": "age1nonsense"}, "not an age public key"),
    ],
)
def test_a_destination_must_be_pinned_and_hold_no_secret(institution, lab, problem):
    institution.set_policy(recipients={"lab": lab})
    with pytest.raises(BadInput, match=problem) as refusal:
        load_policy(institution.workspace)
    assert "hunter2" not in str(refusal.value)


def test_a_recipient_finds_any_change_to_a_delivery(request, institution, tmp_path, monkeypatch):
    folder = Path(institution.publish(awaiting_release(request)))
    signer = cli_json("signer")[1]["signer"]
    monkeypatch.setenv("CAMPUSGATE_HOME", str(tmp_path / "recipient"))

    def problem(key=signer):
        code, printed = cli_json("check-delivery", folder, "--signer", key)
        assert code == ("error" in printed)
        return printed.get("error")

    assert problem() is None
    assert "not signed with this key" in problem(keys.public_text(Ed25519PrivateKey.generate()))
    (folder / "names.csv").write_text("extra")
    (folder / "datasheet.md").write_text("Keep for ever")
    (folder / "features.parquet").unlink()
    assert "datasheet.md was changed; features.parquet is missing; names.csv was added" in problem()
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"destroy_after_days": None}))
    assert "was changed, or" in problem()
    (folder / "manifest.json").unlink()
    assert "not a whole delivery" in problem()
    assert not (tmp_path / "recipient").exists()


def test_only_the_recipient_can_read_an_encrypted_delivery(institution, roster, tmp_path):
    identity = pyrage.x25519.Identity.generate()
    set_policy(institution, {"encrypt_to": str(identity.to_public())})
    release = institution.run(institution.sources(students=roster), FEATURES)
    folder = Path(institution.publish(release))
    assert institution.delivered() == ["datasheet.md.age", "features.parquet.age", "manifest.json"]
    plain = pyrage.decrypt((folder / "features.parquet.age").read_bytes(), [identity])
    assert plain == (release.candidate.outgoing / "features.parquet").read_bytes()
    check = ["check-delivery", folder, "--signer", cli_json("signer")[1]["signer"]]
    assert cli_json(*check)[0] == 0
    (tmp_path / "wrong.key").write_text(str(pyrage.x25519.Identity.generate()))
    assert cli_json(*check, "--identity", tmp_path / "wrong.key", "--into", tmp_path / "plain")[0] == 2
    assert not (tmp_path / "plain").exists()
