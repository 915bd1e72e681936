"""Puts a folder at a destination, so that it appears whole or not at all."""

from collections.abc import Mapping
from contextlib import suppress

from campusgate.errors import Refused

MANIFEST = "manifest.json"


class Delivery:
    def __init__(self, destination: str, release: str) -> None:
        import fsspec

        self.location = f"{destination.rstrip('/')}/{release}"
        self.filesystem, root = fsspec.url_to_fs(destination)
        self.final, self.staging = f"{root}/{release}", f"{root}/.incoming-{release}"

    def has_arrived(self, manifest: bytes) -> bool:
        path = f"{self.final}/{MANIFEST}"
        return self.filesystem.exists(path) and self.filesystem.cat_file(path) == manifest

    def send(self, files: Mapping[str, bytes]) -> None:
        if self.filesystem.exists(self.final):
            raise Refused(f"{self.location} exists already, and is not this release. Move it away.")
        try:
            self._clear_staging()
            self.filesystem.makedirs(self.staging)
            for name, content in files.items():
                self.filesystem.pipe_file(f"{self.staging}/{name}", content)
            self.filesystem.mv(self.staging, self.final, recursive=True)
        finally:
            with suppress(OSError):
                self._clear_staging()

    def _clear_staging(self) -> None:
        if self.filesystem.exists(self.staging):
            self.filesystem.rm(self.staging, recursive=True)
