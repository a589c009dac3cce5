"""Files and folders on a local disk, a shared one or any `pyarrow.fs` URI."""

import os
import posixpath
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, Self, cast

import pyarrow as pa
from pyarrow import fs

from psyvoice_dist.errors import InputError

PARTIAL_SUFFIX = ".partial"


@dataclass(frozen=True, order=True)
class Location:
    """An absolute path on some file system. It pickles, and prints without a URI's credentials."""

    scheme: str
    path: str
    filesystem: Any = field(compare=False, repr=False)

    @classmethod
    def of(cls, where: "str | os.PathLike[str] | Location") -> "Location":
        if isinstance(where, Location):
            return where
        scheme, is_uri, _ = os.fspath(where).partition("://")
        if not is_uri:
            return cls("file", Path(where).expanduser().resolve().as_posix(), fs.LocalFileSystem())
        try:
            filesystem, path = fs.FileSystem.from_uri(where)
        except (pa.ArrowException, OSError) as error:
            # Arrow's message may repeat the URI, which may hold a secret.
            cause = str(error).replace(os.fspath(where), f"{scheme}://…")
            raise InputError(f"Cannot open the {scheme}:// address: {cause}") from None
        return cls(scheme, path.rstrip("/"), filesystem)

    def __str__(self) -> str:
        return self.path if self.is_local else f"{self.scheme}://{self.path}"

    def __truediv__(self, relative: str) -> Self:
        return replace(self, path=posixpath.normpath(posixpath.join(self.path, relative)))

    @property
    def is_local(self) -> bool:
        return self.scheme == "file"

    @property
    def parent(self) -> Self:
        return self / ".."

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def stem(self) -> str:
        return PurePosixPath(self.path).stem

    @property
    def suffix(self) -> str:
        """In lower case, with its dot."""
        return PurePosixPath(self.path).suffix.lower()

    def info(self) -> fs.FileInfo:
        return self.filesystem.get_file_info(self.path)

    def is_file(self) -> bool:
        return bool(self.info().is_file)

    def is_folder(self) -> bool:
        return bool(self.info().type == fs.FileType.Directory)

    def entries(self, *, recursive: bool = False) -> dict[Self, fs.FileInfo]:
        """What the folder holds, in order of path; nothing if there is no such folder."""
        found = self.filesystem.get_file_info(fs.FileSelector(self.path, True, recursive))
        return {replace(self, path=info.path): info for info in sorted(found, key=lambda info: info.path)}

    def open(self) -> BinaryIO:
        """A seekable reader."""
        return cast(BinaryIO, self.filesystem.open_input_file(self.path))

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return file.read()

    @contextmanager
    def create(self) -> Iterator[BinaryIO]:
        """A writer whose file takes this name only once it is closed."""
        # An object store shows nothing of an upload until it ends, and has no cheap rename.
        draft = self.parent / f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}" if self.is_local else self
        if self.is_local:
            self.filesystem.create_dir(self.parent.path)
        try:
            with self.filesystem.open_output_stream(draft.path, compression=None) as file:
                yield file
            if draft != self:
                draft.move(self)
        finally:
            if draft != self:
                draft.delete()

    def write_bytes(self, content: bytes) -> None:
        with self.create() as file:
            file.write(content)

    def move(self, target: "Location") -> None:
        """Rename a file, replacing `target`."""
        if self.is_local:
            self.filesystem.create_dir(target.parent.path)
        self.filesystem.move(self.path, target.path)

    def delete(self) -> None:
        """Remove the file or the whole folder, if there is one."""
        with suppress(FileNotFoundError):
            (self.filesystem.delete_dir if self.is_folder() else self.filesystem.delete_file)(self.path)
