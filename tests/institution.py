"""An institution in a temporary folder: a workspace, a policy, reviewers' keys, and specs."""

import json

import yaml
from typer.testing import CliRunner

from campusgate import releases
from campusgate.cli import app
from campusgate.ledger import keys
from campusgate.workspace import Workspace
from scripts.fixed_secret import fix_secret


class Institution:
    def __init__(self, folder):
        self.folder = folder
        self.workspace = Workspace(folder / "home")
        fix_secret(self.workspace)
        self.outbox = folder / "outbox"
        self.keys = {name: keys.create_key(folder / f"{name}.key") for name in ("ana", "ben", "cai", "dee")}
        self.set_policy()

    def set_policy(self, **settings):
        policy = {
            "recipients": {"lab": {"destination": str(self.outbox)}},
            "reviewers": {name: {"public_key": keys.public_text(key)} for name, key in self.keys.items()},
        }
        (self.workspace.folder() / "policy.yml").write_text(yaml.safe_dump(policy | settings))

    def sources(self, **tables):
        """Save data frames as exports, by canonical table, and return them as a spec's sources."""
        for name, table in tables.items():
            table.to_csv(self.folder / f"{name}.csv", index=False)
        return table_sources(self.folder, *tables)

    def spec(self, sources, release, **settings):
        spec = {"name": "study", "purpose": "A study", "recipient": "lab", "requester": "ana"}
        spec |= {"sources": sources, "release": release} | settings
        path = self.folder / f"{spec['name']}.yml"
        path.write_text(yaml.safe_dump(spec))
        return path

    def run(self, sources, release, **settings):
        return releases.run(self.spec(sources, release, **settings), self.workspace)

    def approve(self, release, reviewers=("ben", "cai")):
        for reviewer in reviewers:
            releases.approve(release, self.keys[reviewer], "Reviewed")

    def publish(self, release):
        self.approve(release)
        return releases.publish(release)

    def delivered(self):
        return sorted(path.name for path in self.outbox.rglob("*") if path.is_file())


def table_sources(folder, *tables):
    return [{"format": "table", "table": table, "path": str(folder / f"{table}.csv")} for table in tables]


def verdicts(release):
    return {result.name: result.verdict for result in release.results}


def cli(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)


def cli_json(*arguments):
    done = cli(*arguments, "--json")
    return done.exit_code, json.loads(done.stdout)
