"""Run the notebooks on the full data, and save them with their outputs.

    python scripts/refresh_notebooks.py                # all
    python scripts/refresh_notebooks.py linear 06      # those whose names contain these substrings

A notebook that fails, or whose outputs fail validation, is left unchanged.
"""

import os
import re
import sys
import tempfile
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from tf_tutorials import DataError
from tf_tutorials.data import downloads
from tf_tutorials.notebook import UNATTENDED_VARIABLE

NOTEBOOK_PATHS = sorted((Path(__file__).resolve().parents[1] / "notebooks").glob("*.ipynb"))
MAX_NOTEBOOK_BYTES = 1_000_000
FORBIDDEN_PATTERNS = {
    "a warning": r"Warning\b|WARNING",
    "an absolute path": r"(?<![\w.<)\]/])/[\w.-]+/[\w.-]+|\b[A-Za-z]:\\",
    "a progress bar": r"<progress",
    "an address or a port": r"0x[0-9a-f]{8}|localhost|tensorboard-frame",
}
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}


def execute_notebook(
    notebook: nbformat.NotebookNode, working_directory: Path, env: dict[str, str]
) -> None:
    """Run every cell in a new kernel, in `working_directory`."""
    client = NotebookClient(notebook, timeout=600, record_timing=False, coalesce_streams=True)
    client.km = client.create_kernel_manager()
    # Use this interpreter, regardless of the user's "python3" kernel spec.
    client.km.kernel_spec.argv = [sys.executable, "-m", "ipykernel", "-f", "{connection_file}"]
    client.execute(cwd=str(working_directory), env=env | {UNATTENDED_VARIABLE: "1"})
    for cell in notebook.cells:
        if "outputs" in cell:  # A closed progress bar is an output with no data.
            cell.outputs = [output for output in cell.outputs if output.get("data") != {}]


def strip_metadata(notebook: nbformat.NotebookNode) -> nbformat.NotebookNode:
    """Remove machine-specific metadata in place: versions, timestamps and widget state."""
    notebook.metadata = nbformat.from_dict(METADATA)
    for cell in notebook.cells:
        cell.metadata = {"tags": tags} if (tags := cell.metadata.get("tags")) else {}
    return notebook


def get_output_text(cell: nbformat.NotebookNode) -> str:
    """Return the text of all of `cell`'s outputs."""
    return "\n".join(
        text
        for output in cell.get("outputs", [])
        for mime_type, text in output.get("data", {"text/plain": output.get("text", "")}).items()
        if mime_type.startswith("text/")
    )


def find_problems(notebook: nbformat.NotebookNode) -> list[str]:
    """Return a message for each output of `notebook` that must not be committed."""
    problems = []
    for number, cell in enumerate(notebook.cells, 1):
        for output in cell.get("outputs", []):
            if output.output_type == "error" or output.get("name") == "stderr":
                problems.append(f"cell {number} has a warning or error: {output.get('text', '')!r}")
        for description, pattern in FORBIDDEN_PATTERNS.items():
            if match := re.search(pattern, get_output_text(cell)):
                problems.append(f"cell {number} shows {description}: {match[0]}")
    if (size := len(nbformat.writes(notebook).encode())) > MAX_NOTEBOOK_BYTES:
        problems.append(f"the notebook has {size:,} bytes; the limit is {MAX_NOTEBOOK_BYTES:,}")
    return problems


def refresh_notebook(path: Path) -> list[str]:
    """Execute the notebook at `path`, and save it unless there are problems, which are returned."""
    notebook, env = nbformat.read(path, 4), dict(os.environ)
    for name in (downloads.MIRROR_VARIABLE, downloads.CACHE_VARIABLE):
        if env.get(name):  # The kernel has a different working directory.
            env[name] = str(Path(env[name]).expanduser().absolute())
    with tempfile.TemporaryDirectory() as working_directory:
        try:
            execute_notebook(notebook, Path(working_directory), env)
        except CellExecutionError as error:
            return [str(error)]
    if not (problems := find_problems(strip_metadata(notebook))):
        path.write_text(nbformat.writes(notebook) + "\n", encoding="utf-8", newline="\n")
    return problems


def main(substrings: list[str]) -> int:
    if unmatched := [
        substring
        for substring in substrings
        if not any(substring in path.name for path in NOTEBOOK_PATHS)
    ]:
        sys.exit(f"No notebook's name contains {unmatched[0]!r}.\n\n{__doc__}")
    try:
        for name in downloads.DOWNLOADS:  # Otherwise a notebook would use a fallback data set.
            downloads.read_file(name)
    except DataError as error:
        sys.exit(str(error))
    has_failed = False
    for path in NOTEBOOK_PATHS:
        if not substrings or any(substring in path.name for substring in substrings):
            start_time, problems = time.perf_counter(), refresh_notebook(path)
            status = "NOT saved" if problems else f"saved, {path.stat().st_size // 1000} kB"
            print(f"{path.name}: {status}, {time.perf_counter() - start_time:.0f} s", flush=True)
            for problem in problems:
                print(f"  {problem}", file=sys.stderr)
            has_failed |= bool(problems)
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
