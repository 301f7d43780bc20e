"""Archives and compressed files, unpacked within limits."""

import bz2
import gzip
import lzma
import re
import tarfile
import uuid
import zipfile
import zlib
from collections.abc import Generator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import chardet
import pyarrow as pa

from icf_gym.data.declared import USUAL_ENCODINGS
from icf_gym.data.layouts import names_to_open
from icf_gym.data.limits import MAX_EXPANSION, MAX_FILES, check_limit
from icf_gym.errors import InputError
from icf_gym.progress import announce, progress_bar

Members = Generator[tuple[str, IO[bytes]]]

_OPENERS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda path: pa.CompressedInputStream(str(path), "zstd"),
}
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError)
_ALWAYS_ALLOWED_BYTES = 256 << 20
_MOST_LAYERS = 4
_SURE_OF_CYRILLIC = 0.15  # below this confidence, it is as often a few accented Western letters


@dataclass(frozen=True)
class File:
    path: Path
    label: str
    """What messages call it: its own path, or its archive's and then its own."""
    declared_encoding: str | None = None
    code_pages: tuple[str, ...] = ("cp1252", "cp1251")
    """What it may be in, besides Unicode. With more to choose from, Western titles are often mistaken."""
    opened: ExitStack = field(default_factory=ExitStack, compare=False)
    """What lazy readers have open. A traceback would keep it so, and Windows couldn't delete the file."""

    @cached_property
    def encoding(self) -> str:
        if self.declared_encoding:
            return self.declared_encoding
        # Unlike charset-normalizer, chardet never takes valid UTF-8 for a code page.
        content = self.path.read_bytes()
        choices = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32", *self.code_pages]
        guess = chardet.detect(
            content, max_bytes=len(content) + 1, include_encodings=choices, compat_names=False
        )
        found = guess["encoding"]
        if found is None or (found == "cp1251" and guess["confidence"] < _SURE_OF_CYRILLIC):
            cause = f"{self.label} is not clearly text in any usual encoding."
            raise InputError(f"{cause} Give its own, or save it as CSV in UTF-8.", *USUAL_ENCODINGS)
        if found in self.code_pages and len(self.code_pages) > 1:
            announce(f"Reading {self.label} as {found}. If names look wrong, give its encoding.")
        return found

    @property
    def name(self) -> str:
        return _name(self.label)

    def head(self, size: int = 512) -> bytes:
        with self.path.open("rb") as file:
            return file.read(size)


def _name(label: str) -> str:
    return label.replace("\\", "/").rpartition("/")[2].lower()


def is_spreadsheet(file: File) -> bool:
    if file.head().startswith(b"\xd0\xcf\x11\xe0"):
        return True
    if not file.head().startswith(b"PK") or not zipfile.is_zipfile(file.path):
        return False
    with zipfile.ZipFile(file.path) as archive:
        return bool({"xl/workbook.xml", "content.xml"} & set(archive.namelist()))


class Unpacker:
    """Writes members into `folder` under random names, not their own, so none can land outside it."""

    def __init__(self, folder: Path, source: File) -> None:
        self._folder, self._source = folder, source.label
        self._allowance = max(_ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * source.path.stat().st_size)
        self._n_files = 0

    def files(self, file: File, layer: int = 0) -> list[File]:
        """The plain files in `file`, or `file` itself if it is one."""
        try:
            members = self._members(file)
            if members is None:
                return [file]
            check_limit(self._source, layer + 1, _MOST_LAYERS, "archives inside one another")
            is_large = file.path.stat().st_size > 1 << 24
            with closing(members), progress_bar(f"Unpacking {file.name}", None, shown=is_large):
                written = [self._write(label, stream) for label, stream in members]
        except _DAMAGE as error:
            if getattr(error, "errno", None):  # the disk, not the archive
                raise
            raise InputError(
                f"{file.label} is cut short, damaged or locked ({error}). Get it again."
            ) from None
        written.sort(key=lambda member: member.label)  # as in a folder
        return [plain for member in written for plain in self.files(member, layer + 1)]

    def _members(self, file: File) -> Members | None:
        head = file.head()
        if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            with zipfile.ZipFile(file.path) as archive:
                self._check(sum(member.file_size for member in _to_open(archive)))
            return None if is_spreadsheet(file) else _zip_members(file)
        if head[257:262] == b"ustar":
            return _tar_members(file)
        for magic, opener in _OPENERS.items():
            if head.startswith(magic):
                label = re.sub(r"(?i)\.(gz|bz2|xz|zst)$", "", file.label)
                return ((label, opener(path)) for path in [file.path])
        return None

    def _write(self, label: str, stream: IO[bytes]) -> File:
        self._n_files += 1
        check_limit(self._source, self._n_files, MAX_FILES, "files")
        path = self._folder / uuid.uuid4().hex
        with stream, path.open("wb") as copy:
            while chunk := stream.read(1 << 22):
                self._check(len(chunk))
                self._allowance -= copy.write(chunk)
        return File(path, label)

    def _check(self, n_bytes: int) -> None:
        if n_bytes > self._allowance:
            raise InputError(
                f"{self._source} unpacks to over {MAX_EXPANSION} times its size, which is past the limit. "
                "If you trust it, unpack it yourself."
            )


def _to_open(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    names = names_to_open(map(_name, archive.namelist()))
    return [
        member for member in archive.infolist() if not member.is_dir() and _name(member.filename) in names
    ]


def _zip_members(file: File) -> Members:
    with zipfile.ZipFile(file.path) as archive:
        for member in _to_open(archive):
            yield f"{file.label}/{member.filename}", archive.open(member)


def _tar_members(file: File) -> Members:
    with tarfile.open(file.path, "r:") as archive:
        for member in archive:
            if member.isfile() and (stream := archive.extractfile(member)):
                yield f"{file.label}/{member.name}", stream
        # tarfile takes a file that stops between two members for a whole one.
        if file.path.stat().st_size < archive.offset + tarfile.BLOCKSIZE:
            raise EOFError("its end marker is missing")
