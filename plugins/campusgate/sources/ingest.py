"""Turns a spec's sources into a snapshot, or finds the one that the same bytes made before."""

import logging
import os
from collections.abc import Sequence
from datetime import UTC, datetime

from campusgate.config import Limits, Source
from campusgate.config.source import SourceRules
from campusgate.sources.databases import UrlOf, load_query
from campusgate.sources.finding import allowed_paths, paths_of
from campusgate.sources.formats import format_of
from campusgate.sources.joining.assembly import assemble
from campusgate.sources.load_log import check_load_log
from campusgate.sources.loaded_source import LoadedSource
from campusgate.sources.loading import load_files
from campusgate.sources.reader import readable
from campusgate.sources.staged_files import bounded_connection
from campusgate.storage import digest, file_digest, new_folder, write_text
from campusgate.warehouse.lineage import LINEAGE, ExportLineage, Lineage
from campusgate.warehouse.snapshot import MANIFEST, SNAPSHOT_FORMAT, Snapshot
from campusgate.workspace import Workspace

log = logging.getLogger(__name__)

ASSEMBLY_REVISION = 3  # Raise it when joining makes something else of the same rows, whatever their format.
TOLERATED = Limits().quarantined
# Moving a file or rewording a query changes no data, so it must not make a new snapshot.
NOT_IN_ID = {"path": True, "layout": True, "ids": {"path"}, "connection": True, "query": True}
NOT_IN_ID |= {"history": True, "former_paths": True, "max_age_days": True}


def ingest(
    sources: Sequence[Source],
    workspace: Workspace,
    rules: SourceRules | None = None,
    *,
    name: str | None = None,
    tolerated: float = TOLERATED,
    url_of: UrlOf | None = None,
) -> Snapshot:
    """`name` is the spec's, whose earlier activity must still be there.

    `tolerated` is the policy's share of quarantined rows. `url_of` finds a connection that the environment lacks.
    """
    loaded = [load(source, workspace, rules, tolerated=tolerated, url_of=url_of) for source in sources]
    check_load_log(workspace, loaded, name)
    recipe = [SNAPSHOT_FORMAT, ASSEMBLY_REVISION, [_recipe(each) for each in loaded]]
    snapshot = Snapshot(workspace, digest(recipe)[:24])
    with workspace.lock(f"snapshot-{snapshot.id}"):
        if snapshot.folder.exists():
            log.info("The exports have not changed since snapshot %s", snapshot.id)
            os.utime(snapshot.folder)  # `purge` goes by last use
            if not (snapshot.folder / LINEAGE).exists():  # it was made before lineage was recorded
                write_text(snapshot.folder / LINEAGE, _lineage(loaded).model_dump_json())
            return snapshot
        with new_folder(snapshot.folder) as folder, bounded_connection(workspace) as connection:
            manifest = assemble(connection, workspace, loaded, folder)
            for source in sources:
                manifest.inputs |= _further_inputs(source)
            (folder / MANIFEST).write_text(manifest.model_dump_json(indent=2), encoding="utf-8")
            (folder / LINEAGE).write_text(_lineage(loaded).model_dump_json(), encoding="utf-8")
            for file in folder.iterdir():
                file.chmod(0o400)
    return snapshot


def load(
    source: Source,
    workspace: Workspace,
    rules: SourceRules | None = None,
    *,
    tolerated: float = TOLERATED,
    url_of: UrlOf | None = None,
) -> LoadedSource:
    """Read one source. Several processes may each load one, and `ingest` then finds their work done."""
    format_of(source)
    rules = rules or SourceRules()
    paths = allowed_paths(source, rules, workspace)
    return load_files(source, paths, workspace, tolerated) if paths else load_query(source, rules, workspace, url_of)


def exported(source: Source) -> datetime:
    """When the source's newest file was written. A query is answered now."""
    times = [path.stat().st_mtime for path in paths_of(source.path)] if source.path else []
    return datetime.fromtimestamp(max(times), UTC) if times else datetime.now(UTC)


def _lineage(loaded: Sequence[LoadedSource]) -> Lineage:
    return Lineage(sources=[_exports_of(each) for each in loaded])


def _exports_of(loaded: LoadedSource) -> list[ExportLineage]:
    """A source's only file goes by the name that each spec gives it, since the same bytes may be moved."""
    names = {name for entry in loaded.entries for name in entry.names}
    return [
        staged_table.lineage.model_copy(update={"file": entry.names[staged_table.input] if len(names) > 1 else ""})
        for entry, staged in zip(loaded.entries, loaded.staged_files, strict=True)
        for staged_table in staged.contents.pieces
        if staged_table.lineage
    ]


def _recipe(loaded: LoadedSource) -> list[object]:
    source = loaded.source
    format = format_of(source)
    contents = [entry.content for entry in loaded.entries]
    outdated = sorted(
        content for content, staged in zip(contents, loaded.staged_files, strict=True) if format.is_outdated(staged)
    )
    return [
        source.model_dump(mode="json", exclude=NOT_IN_ID, exclude_defaults=True),  # type: ignore[arg-type]
        sorted(contents) if all(staged.events for staged in loaded.staged_files) or format.accumulates else contents,
        list(_further_inputs(source).values()),
        *(["incomplete"] if loaded.doubts else []),
        *([{"revision": format.revision, "outdated": outdated}] if format.revision > 1 else []),
        *([{"combine_revision": format.combine_revision}] if format.combine_revision > 1 else []),
        *([{"unread": loaded.unread}] if loaded.unread else []),
    ]


def _further_inputs(source: Source) -> dict[str, str]:
    hashes = {}
    for path in source.further_files:
        with readable(path):
            hashes[str(path)] = file_digest(path)
    return hashes
