"""The `data` command, which lists and fetches the downloadable files."""

from pathlib import Path

from tf_tutorials.console import print_error
from tf_tutorials.data import downloads
from tf_tutorials.runs.tables import Table


def execute(fetch: bool, to: Path | None) -> int:
    rows, has_failed = [], False
    for name in downloads.DOWNLOADS:
        if fetch and not (to and _get_file_status(name, [to / name])[0] == "present"):
            try:
                content = downloads.read_file(name)
                if to:
                    downloads.write_file(to / name, content)
            except downloads.DownloadError as error:
                print_error(error)
                has_failed = True
        rows.append(
            [
                name,
                *_get_file_status(name, [to / name] if to else downloads.find_local_copies(name)),
            ]
        )
    Table(
        f"Downloads (the cache is {downloads.get_cache_directory()})", ["file", "state", "in"], rows
    ).show()
    if to and not has_failed:
        print(f"To use them, set {downloads.MIRROR_VARIABLE} to {to.absolute()}")
    return int(has_failed)


def _get_file_status(name: str, paths: list[Path]) -> tuple[str, str]:
    paths = [path for path in paths if path.is_file()]
    for path in paths:
        if downloads.has_valid_checksum(name, path.read_bytes()):
            return "present", str(path.parent)
    return ("corrupt", str(paths[0].parent)) if paths else ("missing", "")
