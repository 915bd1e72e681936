import json

import pytest

from campusgate.config import Source
from campusgate.sources.ingest import ingest


class Exports:
    """Files in a folder, and what the workspace makes of them."""

    def __init__(self, institution):
        self.folder, self.workspace = institution.folder, institution.workspace

    def write(self, name, content):
        """Text as it is, or a list of records as JSON Lines."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else "".join(json.dumps(row) + "\n" for row in content))
        return path

    def load(self, *sources, rules=None, name=None):
        parsed = [Source.model_validate(source, context={"base": self.folder}) for source in sources]
        self.snapshot = ingest(parsed, self.workspace, rules, name=name)
        return self.snapshot

    def rows(self, query, without=()):
        with self.snapshot.connect(without) as connection:
            return sorted(connection.execute(query).fetchall(), key=str)

    def total(self, kind):
        """Rows skipped or quarantined, by rule, over every file."""
        counts = {}
        for load in self.snapshot.manifest.loads:
            for why, count in getattr(load, kind).items():
                counts[why] = counts.get(why, 0) + count
        return counts


@pytest.fixture
def exports(institution):
    return Exports(institution)
