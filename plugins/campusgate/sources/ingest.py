"""Turns a spec's sources into a snapshot, or finds the one that the same bytes made before."""

import importlib
import logging
import pkgutil
from collections.abc import Sequence
from datetime import UTC, datetime
from types import ModuleType

from campusgate.config import Source
from campusgate.config.source import SourceRules
from campusgate.errors import BadInput, Unavailable, suggestion
from campusgate.sources import formats
from campusgate.sources.intake import Intake
from campusgate.storage import digest, file_digest, new_folder
from campusgate.warehouse import sql
from campusgate.warehouse.snapshot import DATABASE, MANIFEST, SNAPSHOT_FORMAT, Manifest, Snapshot
from campusgate.workspace import Workspace

log = logging.getLogger(__name__)


def ingest(sources: Sequence[Source], workspace: Workspace, rules: SourceRules | None = None) -> Snapshot:
    inputs = _hashes(sources)
    # Paths stay out of the id: seeds follow it, and renaming a file must not reroll a gate.
    recipe = [
        [source.model_dump(mode="json", exclude={"path"}, exclude_defaults=True), list(hashes.values())]
        for source, hashes in zip(sources, inputs, strict=True)
    ]
    snapshot = Snapshot(workspace, digest([SNAPSHOT_FORMAT, recipe])[:24])
    with workspace.lock(f"snapshot-{snapshot.id}"):
        if snapshot.folder.exists():
            log.info("The exports have not changed since snapshot %s", snapshot.id)
            return snapshot
        with new_folder(snapshot.folder) as folder:
            with sql.connect(folder / DATABASE, spill_in=workspace.folder("scratch")) as connection:
                intake = Intake(connection)
                for source in sources:
                    log.info("Loading %s", source.path)
                    _format(source).load(source, intake)
                rows = intake.finish()
            if _hashes(sources) != inputs:
                raise Unavailable("An export changed while it was being read. Run again once it is complete.")
            manifest = Manifest(
                created=datetime.now(UTC),
                inputs={path: sha256 for hashes in inputs for path, sha256 in hashes.items()},
                loads=intake.loads,
                rows=rows,
            )
            (folder / MANIFEST).write_text(manifest.model_dump_json(indent=2))
            for file in folder.iterdir():
                file.chmod(0o400)
    return snapshot


def _hashes(sources: Sequence[Source]) -> list[dict[str, str]]:
    return [{str(path): file_digest(path) for path in _format(source).files(source)} for source in sources]


def _format(source: Source) -> ModuleType:
    known = [module.name for module in pkgutil.iter_modules(formats.__path__)]
    if source.format not in known:
        raise BadInput(f"sources: format {source.format!r} is not known; {suggestion(source.format, known)}")
    return importlib.import_module(f"{formats.__name__}.{source.format}")
