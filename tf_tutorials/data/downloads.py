"""Locating, verifying and downloading the data files that are not embedded."""

import hashlib
import os
import sys
import tempfile
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

import platformdirs
import requests

from tf_tutorials.console import print_notice
from tf_tutorials.errors import DataError

MIRROR_VARIABLE, CACHE_VARIABLE = "TF_TUTORIALS_DATA", "TF_TUTORIALS_CACHE"
READ_TIMEOUT_SECONDS = 6.0  # A download is aborted after this long without a new byte.


class DownloadError(DataError):
    """A file is unavailable both locally and from its server."""


class Download(NamedTuple):
    url: str
    sha256: str


def _read_mnist_checksums() -> dict[str, str]:
    """Return tensorflow-datasets's SHA-256 of each URL, without its slow import."""
    path = distribution("tensorflow-datasets").locate_file("tensorflow_datasets/url_checksums")
    lines = (path / "mnist.txt").read_text(encoding="utf-8").splitlines()
    return {url: sha256 for url, _, sha256, *_ in map(str.split, lines)}


_GITHUB_URL = "https://raw.githubusercontent.com/"
_NLTK_URL = (
    _GITHUB_URL + "nltk/nltk_data/5db857e6f7df11eabb5e5665836db9ec8df07e28/packages/corpora/"
)
_AM207_URL = _GITHUB_URL + "onefishy/am207/b8b25099ff1a825a8f71a97307bc1abe70b0331c/HW/"
DOWNLOADS = {
    url.rpartition("/")[2]: Download(url, sha256)
    for url, sha256 in {
        **_read_mnist_checksums(),
        _NLTK_URL + "movie_reviews.zip": (
            "a41211ae685019137410268134db6a1a14428c89b671eb83056151a878539008"
        ),
        _NLTK_URL
        + "stopwords.zip": "15c94179887425ca1bedc265608cab9f27d650211f709bb929e320990a4b01d1",
        _AM207_URL
        + "HW8_data.csv": "440dc258351e1f4eceecfe71978c1aa80821db45e0657a887e5831b316b9003e",
    }.items()
}


def get_cache_directory() -> Path:
    return Path(os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("tf-tutorials"))


def find_local_copies(name: str) -> list[Path]:
    """Return the existing files called `name`: the mirror directory's, then the cache's."""
    directories = [os.environ.get(MIRROR_VARIABLE), get_cache_directory()]
    paths = [Path(directory).expanduser() / name for directory in directories if directory]
    return [path for path in paths if path.is_file()]


def has_valid_checksum(name: str, content: bytes) -> bool:
    return hashlib.sha256(content).hexdigest() == DOWNLOADS[name].sha256


def read_file(name: str, offline: bool = False) -> bytes:
    """Return the verified content of `name` from the mirror directory, cache or network."""
    errors = []
    for path in find_local_copies(name):
        if has_valid_checksum(name, content := path.read_bytes()):
            return content
        errors.append(f"{path} is corrupt")
    try:
        if offline:
            raise DownloadError("downloads are disabled")
        print_notice("; ".join([*errors, f"Downloading {name}"]))
        content = _fetch_file(name)
    except DownloadError as error:
        raise DownloadError(
            f"Cannot get {name}: {'; '.join([*errors, str(error)])}.\n"
            f"Put {DOWNLOADS[name].url} in {get_cache_directory()}, "
            f"or in the directory named by {MIRROR_VARIABLE}."
        ) from None
    try:
        write_file(get_cache_directory() / name, content)
    except DataError as error:
        print_notice(f"{error} It will be downloaded again next time.")
    return content


def write_file(path: Path, content: bytes) -> None:
    """Write `content` to `path` atomically."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as temporary_directory:
            Path(temporary_directory, path.name).write_bytes(content)
            Path(temporary_directory, path.name).replace(path)
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror}.") from None


def _fetch_file(name: str) -> bytes:
    outer_error = sys.exception()  # Ends the chain of causes if the caller is handling one.
    try:
        response = requests.get(DOWNLOADS[name].url, timeout=READ_TIMEOUT_SECONDS)
    except OSError as error:
        raise DownloadError(_describe_failure(error, outer_error)) from None
    if not response.ok:
        raise DownloadError(f"the response is HTTP {response.status_code} {response.reason}")
    if not has_valid_checksum(name, response.content):
        raise DownloadError("the response has the wrong SHA-256 checksum")
    return response.content


def _describe_failure(error: BaseException, outer_error: BaseException | None) -> str:
    """Return the root cause, which requests and urllib3 wrap in several layers."""
    while (cause := error.__cause__ or error.__context__) and cause is not outer_error:
        error = cause
    if isinstance(error, TimeoutError):
        return f"the connection timed out after {READ_TIMEOUT_SECONDS:g} seconds without data"
    return f"the request failed: {error}"
