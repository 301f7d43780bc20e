"""Announced, checked downloads into the cache."""

import hashlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from importlib.util import find_spec
from pathlib import Path
from typing import BinaryIO

from icf_gym.errors import MissingDataError
from icf_gym.progress import announce, progress_bar
from icf_gym.storage import atomic_write, cache_folder

TIMEOUT_SECONDS = 10, 60  # to connect, and for a stall after that
ATTEMPTS = 3


@dataclass(frozen=True)
class Source:
    """A file at a URL."""

    location: str
    filename: str
    sha256: str

    @property
    def cached(self) -> Path:
        return cache_folder() / "downloads" / self.filename

    def fetch(self) -> Path:
        """Into the cache, where it appears only once it is whole and its hash matches."""
        with atomic_write(self.cached) as file:
            self._copy(file)
            file.flush()
            if _sha256(Path(file.name)) != self.sha256:
                raise ValueError("SHA256 doesn't match, so it isn't the published file")
        return self.cached

    def _copy(self, file: BinaryIO) -> None:
        """A broken transfer carries on where it stopped, for as long as attempts make progress."""
        import requests

        n_failures = furthest = 0
        with progress_bar(self.filename, None) as update:
            while True:
                try:
                    return self._carry_on(file, update)
                except (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError):
                    n_failures = 1 if file.tell() > furthest else n_failures + 1
                    furthest = max(furthest, file.tell())
                    # A host that has never answered gets one more chance only, since a mirror may be next.
                    if n_failures >= (ATTEMPTS if furthest else 2):
                        raise

    def _carry_on(self, file: BinaryIO, update: Callable[..., None]) -> None:
        import requests

        headers = {"Accept-Encoding": "identity"}
        if file.tell():
            headers["Range"] = f"bytes={file.tell()}-"
        with requests.get(self.location, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
            response.raise_for_status()
            if response.status_code != HTTPStatus.PARTIAL_CONTENT:
                file.seek(0)
                file.truncate()
            total = file.tell() + int(response.headers.get("Content-Length", 0))
            for chunk in response.iter_content(1 << 16):
                file.write(chunk)
                update(completed=file.tell(), total=total or None)


@dataclass(frozen=True)
class Wheel(Source):
    """A wheel from whichever package index pip is set up to use. It is read as a zip, never installed."""

    def _copy(self, file: BinaryIO) -> None:
        if find_spec("pip") is None:
            raise OSError(
                "this environment has no pip. Add it with: python -m ensurepip (or: uv pip install pip)"
            )
        with tempfile.TemporaryDirectory() as folder, progress_bar(self.filename, None):
            command = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary", ":all:"]
            command += ["--retries", str(ATTEMPTS - 1), "--timeout", str(TIMEOUT_SECONDS[1])]
            command += ["--no-input", "--dest", folder]
            pip = subprocess.run([*command, self.location], capture_output=True, text=True, check=False)
            if pip.returncode:
                raise OSError("pip download failed: " + "".join(pip.stderr.strip().splitlines()[-1:]))
            file.write(next(Path(folder).iterdir()).read_bytes())


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def in_cache(sources: Sequence[Source]) -> Path | None:
    present = (source for source in sources if source.cached.is_file())
    return next((source.cached for source in present if _sha256(source.cached) == source.sha256), None)


def download(name: str, files: Sequence[Sequence[Source]], terms: str, remedy: str) -> list[Path]:
    """Each file from the cache, or else from the first of its sources that can be fetched."""
    found = [in_cache(sources) for sources in files]
    if not all(found):
        if os.environ.get("ICF_GYM_OFFLINE", "").lower() not in ("", "0", "false", "no"):
            raise _failure(name, ["downloading: forbidden by ICF_GYM_OFFLINE"], remedy)
        announce(terms)
    return [path or _fetch(name, sources, remedy) for path, sources in zip(found, files, strict=True)]


def _fetch(name: str, sources: Sequence[Source], remedy: str) -> Path:
    tried = []
    for source in sources:
        announce(f"Downloading {name} from {_origin(source)}")
        try:
            return source.fetch()
        except (OSError, ValueError) as error:
            tried.append(f"{_origin(source)}: {_reason(error)}")
            announce(f"  failed: {_reason(error)}")
    raise _failure(name, tried, remedy)


def _failure(name: str, tried: Sequence[str], remedy: str) -> MissingDataError:
    tried = [f"the cache, {cache_folder() / 'downloads'}: not there", *tried]
    return MissingDataError("\n".join([f"Couldn't get {name}. Tried:", *(f"  - {t}" for t in tried), remedy]))


def _origin(source: Source) -> str:
    return f"the wheel {source.location}, which has a copy" if isinstance(source, Wheel) else source.location


def _reason(error: Exception) -> str:
    import requests

    if isinstance(error, requests.exceptions.SSLError):
        return "its certificate can't be trusted"
    if isinstance(error, requests.ConnectTimeout):
        return f"no connection within {TIMEOUT_SECONDS[0]} seconds"
    if isinstance(error, requests.Timeout) or "timed out" in str(error):
        return f"it kept stalling for {TIMEOUT_SECONDS[1]} seconds"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the transfer kept breaking off"
    if isinstance(error, requests.ConnectionError):
        return "no connection"
    return str(error)
