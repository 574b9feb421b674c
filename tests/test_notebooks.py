"""Executes every `notebooks/NN_name.ipynb` in a fresh kernel, offline. A notebook has:

- A first cell with "You need", "Running time" and "pip install", and a link to its solutions.
- For exercise N, a cell tagged `answer-N` whose stubs are `raise NotImplementedError`, and a cell
  tagged `check-N` that uses `notebook.check_exercise(N)`.
- `notebooks/solutions/NN_name.py`, in which `# %% Exercise N` starts each solution.
- `tests/notebooks/wrong_answers/NN_name.py`, in which `# %% Exercise N: TEXT` starts each wrong
  answer. The check must reject it with one line that contains TEXT. Each exercise has two or more.
- Optionally `tests/notebooks/claims/NN_name.py`: assertions for the numbers in the prose, which
  run in the notebook's namespace after its last cell.

Code above the first `# %%` line is ignored: the notebook's imports must be sufficient. After the
notebook's cells, the same kernel runs each exercise's wrong answers and then its solution, each
followed by the check. If the solution has a `return`, the stub with `pass` for its body is one more
wrong answer, whose diagnosis must contain "returned None". No check may write to `logs/`.

A cell that matches `SLOW_CELL_PATTERN` or is tagged `run-once` runs once. The others run twice, to
test that they are idempotent. To test one notebook: `pytest -n 0 tests/test_notebooks.py -k 01_`.
"""

import os
import re
import runpy
from itertools import batched
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook, new_output

from tf_tutorials import configs, notebook
from tf_tutorials.data import downloads

ROOT = Path(__file__).resolve().parents[1]
script = SimpleNamespace(**runpy.run_path(str(ROOT / "scripts" / "refresh_notebooks.py")))
parametrize_notebooks = pytest.mark.parametrize(
    "path", script.NOTEBOOK_PATHS, ids=lambda path: path.stem
)

DISABLE_DOWNLOADS_CODE = """
from unittest import mock as _mock
from tf_tutorials.data import downloads as _downloads
_attempts = []
def _reject_download(name):
    _attempts.append(name)
    raise _downloads.DownloadError("downloads are disabled in tests")
_mock.patch.object(_downloads, "_fetch_file", _reject_download).start()
"""

SLOW_CELL_PATTERN = r"\b(load_data|train|fit|compare_with_original|vectorize)\("
SUPPORT_DIRECTORY = ROOT / "tests" / "notebooks"
LIST_LOGS_CODE = "sorted(__import__('pathlib').Path('logs').glob('*/*'))"


def find_tagged_cells(document, prefix):
    return [
        cell
        for cell in document.cells
        if any(tag.startswith(prefix) for tag in cell.metadata.get("tags", []))
    ]


def read_answers(path, number):
    """Return `(header_text, code)` for each section of `path` that answers exercise `number`."""
    source = path.read_text(encoding="utf-8")
    parts = re.split(r"^# %% Exercise (\d+)(?:: (.+))?\n", source, flags=re.MULTILINE)[1:]
    return [
        (text, code) for key, text, code in batched(parts, 3, strict=True) if int(key) == number
    ]


def list_attempts(path, number, stub):
    """Return `(code, expected_verdict, expected_text)` for the wrong answers and the solution."""
    ((_, solution),) = read_answers(path.parent / "solutions" / f"{path.stem}.py", number)
    wrong_answers = read_answers(SUPPORT_DIRECTORY / "wrong_answers" / f"{path.stem}.py", number)
    assert len(wrong_answers) >= 2, f"Exercise {number} needs two or more wrong answers."
    if re.search(r"^ +return\b", solution, flags=re.MULTILINE):
        wrong_answers.append(("returned None", stub.replace("raise NotImplementedError", "pass")))
    return [
        *((code, f"✗ Exercise {number} ", text) for text, code in wrong_answers),
        (solution, f"✓ Exercise {number} ", "is right"),
    ]


def test_every_lesson_has_notebook():
    names = {f"{number:02}_{lesson}" for number, lesson in enumerate(configs.LESSONS, 1)}
    assert names <= {path.stem for path in script.NOTEBOOK_PATHS}


@parametrize_notebooks
def test_notebook_runs_offline_and_checks_accept_only_correct_answers(path, tmp_path):
    document = nbformat.read(path, 4)
    cells = [new_code_cell(DISABLE_DOWNLOADS_CODE)]
    for cell in document.cells:
        if cell.cell_type == "code":
            tags = cell.metadata.get("tags", [])
            runs_once = "run-once" in tags or re.search(SLOW_CELL_PATTERN, cell.source)
            cells += [cell] if runs_once else [new_code_cell(cell.source), cell]
    if (claims_path := SUPPORT_DIRECTORY / "claims" / f"{path.stem}.py").exists():
        cells.append(new_code_cell(claims_path.read_text(encoding="utf-8")))
    cells.append(new_code_cell(f"_logs = {LIST_LOGS_CODE}"))

    stubs, checks = find_tagged_cells(document, "answer-"), find_tagged_cells(document, "check-")
    assert checks
    expectations = []
    for number, (stub, check) in enumerate(zip(stubs, checks, strict=True), 1):
        expectations.append((stub.source, check, f"Exercise {number} ", "is not done yet"))
        for code, verdict, text in list_attempts(path, number, stub.source):
            cells += [new_code_cell(code), check_copy := new_code_cell(check.source)]
            expectations.append((code, check_copy, verdict, text))
    cells.append(new_code_cell(f"assert _logs == {LIST_LOGS_CODE}, 'A check wrote to logs/.'"))
    cells.append(new_code_cell("assert len(set(_attempts)) <= 1, _attempts"))

    env = os.environ | {downloads.CACHE_VARIABLE: str(tmp_path / "cache")}
    env.pop(downloads.MIRROR_VARIABLE, None)
    script.execute_notebook(executed := new_notebook(cells=cells), tmp_path, env)

    outputs = {cell.id: script.get_output_text(cell).strip() for cell in executed.cells}
    mismatches = []
    for code, check, verdict, text in expectations:
        last_line = outputs[check.id].rpartition("\n")[2]
        if not (last_line.startswith(verdict) and text in last_line):
            mismatches.append(f"{code}\nExpected {verdict}and {text!r}; got {outputs[check.id]!r}")
    assert not mismatches, "\n\n".join(mismatches)
    assert [problem for problem in script.find_problems(executed) if "bytes" not in problem] == []
    if path.stem[3:] in configs.LESSONS:
        assert list((tmp_path / "logs" / path.stem[3:]).glob("*/run.json"))


@parametrize_notebooks
def test_committed_notebook_has_valid_outputs_from_full_data(path):
    document = nbformat.read(path, 4)
    nbformat.validate(document)
    assert script.find_problems(document) == []
    assert document == script.strip_metadata(nbformat.read(path, 4))
    code_cells = [cell for cell in document.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code_cells] == list(range(1, len(code_cells) + 1))
    assert "stand-in" not in "".join(map(script.get_output_text, code_cells))
    assert all(
        "raise NotImplementedError" in cell.source
        for cell in find_tagged_cells(document, "answer-")
    )


@parametrize_notebooks
def test_saved_listings_match_current_source(path):
    markdown_outputs = [
        output.get("data", {}).get("text/markdown", "")
        for cell in nbformat.read(path, 4).cells
        for output in cell.get("outputs", [])
    ]
    listings = re.findall(
        r"```python\n# (\S+)\n\n(.*?)```", "".join(markdown_outputs), flags=re.DOTALL
    )
    if path.stem[3:] in configs.LESSONS:
        assert f"tf_tutorials/lessons/{path.stem[3:]}.py" in dict(listings)
    for name, listing in listings:
        code = (ROOT / name).read_text(encoding="utf-8")
        stale_definitions = [part for part in listing.split("\n\n\n") if part not in code]
        assert not stale_definitions, f"Run: python scripts/refresh_notebooks.py {path.stem}"


@parametrize_notebooks
def test_notebook_has_prerequisites_and_valid_links(path):
    prose = [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "markdown"]
    assert all(phrase in prose[0] for phrase in ("You need", "Running time", "pip install"))
    links = re.findall(r"\]\(([\w./]+)\)", "".join(prose))
    assert f"solutions/{path.stem}.py" in links
    assert [link for link in links if not (path.parent / link).exists()] == []


@pytest.mark.parametrize(
    ("output", "expected_keyword"),
    [
        (new_output("stream", name="stderr", text="careful"), "warning"),
        (new_output("stream", text="UserWarning: careful"), "warning"),
        (new_output("stream", text="saved in /srv/course/logs"), "path"),
        (new_output("display_data", {"text/plain": r"WindowsPath('D:\course')"}), "path"),
        (new_output("display_data", {"text/html": "<iframe id=tensorboard-frame-1>"}), "port"),
        (new_output("display_data", {"image/png": "A" * script.MAX_NOTEBOOK_BYTES}), "bytes"),
    ],
)
def test_find_problems_reports_forbidden_output(output, expected_keyword):
    (problem,) = script.find_problems(new_notebook(cells=[new_code_cell(outputs=[output])]))
    assert expected_keyword in problem


def test_refresh_notebook_saves_only_valid_outputs(tmp_path):
    for code, is_saved in [("print(6 * 7)", True), ("import os; print(os.getcwd())", False)]:
        nbformat.write(new_notebook(cells=[new_code_cell(code)]), path := tmp_path / "a.ipynb")
        assert bool(script.refresh_notebook(path)) != is_saved
        assert script.get_output_text(nbformat.read(path, 4).cells[0]) == (
            "42\n" if is_saved else ""
        )


def test_find_log_directory_uses_clone_or_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT / "notebooks")
    assert notebook.find_log_directory() == ROOT / "logs"
    (tmp_path / "pyproject.toml").touch()  # An unrelated project.
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    assert notebook.find_log_directory() == Path.cwd() / "logs"


def test_live_kernel_shows_progress_and_saves_none(tmp_path, monkeypatch):
    code = """
from tf_tutorials import notebook
notebook.initialize_environment()
import tensorflow as tf
from tf_tutorials.inference import hmc, vi
from tf_tutorials.lessons import linear

def compute_log_density(x):
    return -tf.reduce_sum(x**2, axis=0) / 2

linear.train(linear.Config(epochs=3))
hmc.sample(compute_log_density, [[0.0, 1.0]], draws=2000, step_size=0.3, leapfrog_steps=5)
vi.fit(compute_log_density, [0.0], steps=1000);
"""
    live_texts, process_message = [], NotebookClient.process_message

    def record_message(client, message, *arguments):
        live_texts.append(message["content"].get("data", {}).get("text/html", ""))
        return process_message(client, message, *arguments)

    monkeypatch.setattr(NotebookClient, "process_message", record_message)
    document = new_notebook(cells=[new_code_cell(code)])
    script.execute_notebook(document, tmp_path, os.environ | {"TQDM_MININTERVAL": "0"})
    for pattern in (
        r'<progress value="51" max="153">.* linear: 33%, epoch 1/3, loss \d',
        r"hmc: 100%, acceptance \d",
        r"vi: 100%, ELBO -?\d",
    ):
        assert re.search(pattern, "\n".join(live_texts))
    assert document.cells[0].outputs == []
