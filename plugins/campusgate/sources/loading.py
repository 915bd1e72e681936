"""Turns one source's exports into staged files: new and changed ones are read, and the rest are found again."""

import logging
import time
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from pydantic import BaseModel, Field

from campusgate.config import Source
from campusgate.errors import Refused, Unavailable
from campusgate.sources import repeats
from campusgate.sources.declarations import as_declared
from campusgate.sources.files.archives import members
from campusgate.sources.finding import stamp
from campusgate.sources.formats import Format, accumulates, format_of
from campusgate.sources.loaded_source import LoadedSource, StagedOrigin
from campusgate.sources.loader import Loader
from campusgate.sources.reader import File, readable
from campusgate.sources.staged_files import StagedContents, StagedFile, find_staged, staged_for
from campusgate.storage import digest, file_digest, write_text
from campusgate.warehouse import sql
from campusgate.warehouse.lineage import LINEAGE_FORMAT
from campusgate.warehouse.records import read_record
from campusgate.warehouse.retention import HISTORY
from campusgate.workspace import Workspace

log = logging.getLogger(__name__)

HISTORY_FORMAT = 1
SETTLED_NS = 2 * 10**9  # a file written again within one tick of a coarse clock would keep its stamp
# The keys that decide how a file is read. The others are applied to what was read, so they may change freely.
READING_KEYS = {"format", "table", "columns", "ignore", "encoding", "decimal", "dates", "time_zone"}
READING_KEYS |= {"sheet", "missing", "course", "term", "one_row_per_student"}


class History(BaseModel):
    """What one source remembers between runs."""

    format: int = HISTORY_FORMAT
    hashes: dict[str, tuple[list[int], str]] = Field(default_factory=dict)  # file: its stamp and SHA-256
    kept: list[StagedOrigin] = Field(default_factory=list)  # activity that outlives its files, oldest first


def load_files(
    source: Source,
    paths: Sequence[Path],
    workspace: Workspace,
    tolerated: float,
) -> LoadedSource:
    """Stage the source's files at `paths`, together with the activity that its history holds.

    Activity is kept for later runs unless more than `tolerated` of its file was quarantined.
    """
    format = format_of(source)
    keeps = accumulates(source)
    record, *former = _records(source, workspace)
    with workspace.lock(f"source-{record.stem}"):
        history = next((read_record(History, path) for path in [record, *former] if path.exists()), History())
        stamps = {path: stamp(path) for path in paths}
        hashes = _hashes(stamps, history)
        loaded = _remembered(source, history, workspace, record)
        current: set[str] = set()
        unsound: set[str] = set()
        known = {entry.content: at for at, entry in enumerate(loaded.entries)}
        present = [file for path in paths for file in members(path)]
        batches = _batches(format, present)
        read = {file.place for files in batches for file in files}
        loaded.unread = sorted({file.name for file in present if file.place not in read})
        for files in batches:
            entry = _entry(format, files, hashes)
            if entry.content in current:
                loaded.copies.append((entry, loaded.staged_files[known[entry.content]]))
            elif entry.content in known and format.is_outdated(loaded.staged_files[known[entry.content]]):
                staged = stage_files(source, files, entry.content, workspace, stamps)
                _replace_kept(known[entry.content], staged, loaded, history, workspace)
            elif entry.content not in known:
                staged = stage_files(source, files, entry.content, workspace, stamps)
                # A staged file that is not kept may be gone next time, so no other may rely on it for an event.
                earlier = [other for other in loaded.staged_files if other.key not in unsound]
                staged = repeats.without_repeats(workspace, staged, earlier, immutable=format.immutable)
                known[entry.content] = len(loaded.staged_files)
                loaded.add(entry, staged)
                if keeps and (events := as_declared(workspace, staged, source).events):
                    if events.load.quarantined_share > tolerated:
                        unsound.add(staged.key)
                    else:
                        history.kept.append(loaded.entries[-1])
            current.add(entry.content)
        _require_unchanged(stamps)
        write_text(record, history.model_dump_json())
    loaded.kept = [entry.content for entry in history.kept]
    loaded.staged_files = repeats.without_voided(
        workspace, [as_declared(workspace, staged, source) for staged in loaded.staged_files]
    )
    return loaded


def stage_files(
    source: Source,
    files: Sequence[File],
    content: str,
    workspace: Workspace,
    stamps: dict[Path, list[int]],
) -> StagedFile:
    """The staged file for `files`, whose digest is `content`. They are read only if it is not there yet."""

    def fill(connection: sql.Connection, folder: Path) -> StagedContents:
        log.info("Loading %s", files[0] if len(files) == 1 else files[0].place.parent)
        loader = Loader(connection, workspace, source, files, folder)
        try:
            format_of(source).read(loader)
        finally:
            _require_unchanged({file.path: stamps[file.path] for file in files if file.path in stamps})
        loader.contents.revision = format_of(source).revision
        return loader.contents

    return staged_for(workspace, [_settings(source), content, LINEAGE_FORMAT, format_of(source).revision], fill)


def _replace_kept(place: int, staged: StagedFile, loaded: LoadedSource, history: History, workspace: Workspace) -> None:
    """Put a fresh reading of a file in the place of what was kept of it."""
    immutable = format_of(loaded.source).immutable
    staged = repeats.without_repeats(workspace, staged, loaded.staged_files[:place], immutable=immutable)
    loaded.staged_files[place] = staged
    loaded.entries[place] = loaded.entries[place].model_copy(update={"part": staged.key})
    history.kept[place] = loaded.entries[place]


def _records(source: Source, workspace: Workspace) -> list[Path]:
    """The file of its history, then those that it had at its former paths. They are copied from, never added to."""
    paths, settings = [str(path) for path in (*source.former_paths, source.path)], _settings(source)
    keys = [digest([settings, path, accumulates(source), *paths[:at]])[:32] for at, path in enumerate(paths)]
    return [workspace.folder(HISTORY) / f"{key}.json" for key in reversed(keys)]


def _settings(source: Source) -> list[object]:
    with readable(source.layout):
        layout = source.layout and file_digest(source.layout)
    return [source.model_dump(mode="json", include=READING_KEYS, exclude_defaults=True), layout]


def _hashes(stamps: dict[Path, list[int]], history: History) -> dict[Path, str]:
    """A file that has kept its stamp is not read, even to hash it."""
    before = history.hashes
    history.hashes = {}
    hashes = {}
    for path, now in stamps.items():
        then, sha256 = before.get(str(path), ([], ""))
        settled = time.time_ns() - now[2] > SETTLED_NS
        with readable(path):
            hashes[path] = sha256 if then == now else file_digest(path)
        if settled:
            history.hashes[str(path)] = (now, hashes[path])
    return hashes


def _remembered(source: Source, history: History, workspace: Workspace, record: Path) -> LoadedSource:
    loaded = LoadedSource(source)
    for entry in history.kept:
        staged = find_staged(workspace, entry.part)
        if staged is None:
            raise Refused(
                f"The activity kept from {entry.names[0]} is missing from the workspace. Restore a backup, or delete "
                f"{record} to go on with the present files alone."
            )
        loaded.add(entry, staged)
    return loaded


def _batches(format: Format, files: list[File]) -> list[list[File]]:
    """Each file alone, or those of one folder or archive together."""
    if format.together is None:
        return [[file] for file in files]
    by_folder = groupby(sorted(files, key=lambda file: file.place.parent), lambda file: file.place.parent)
    batches = [[file for file in found if file.stem in format.together] for _, found in by_folder]
    return [batch for batch in batches if batch] or [files]


def _entry(format: Format, files: Sequence[File], hashes: dict[Path, str]) -> StagedOrigin:
    content = [[hashes[file.path], file.member, file.stem if format.together else ""] for file in files]
    inputs = {str(file.path): hashes[file.path] for file in files}
    return StagedOrigin(names=[file.name for file in files], inputs=inputs, content=digest(content), part="")


def _require_unchanged(stamps: dict[Path, list[int]]) -> None:
    for path, before in stamps.items():
        if not path.exists() or stamp(path) != before:
            raise Unavailable(f"{path} changed while it was being read. Run again once it is complete.")
