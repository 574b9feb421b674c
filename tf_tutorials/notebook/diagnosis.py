"""Reduces an exception in an exercise to its cause and the line of the student's cell."""

import linecache
import re
import traceback
from pathlib import Path

# What TensorFlow, AutoGraph and Keras put before the cause, and around it.
_PREAMBLE = re.compile(
    r"\s|in user code:|Graph execution error:|Detected at node|Exception encountered when calling"
    r"|<stack traces unavailable>"
)
_DECORATION = re.compile(r"\x1b\[\d+m|\{\{.*?\}\} ?| ?\[Op:.*")
_NONE_HINT = "A value is None: is a return missing, or was the loss computed outside the tape?"
_SYMBOLIC_HINT = (
    "This code is traced by a tf.function, so its tensors have no values: "
    "use TensorFlow operations instead of NumPy, float() or a Python loop."
)
_HINTS_BY_PATTERN = {
    r"NoneType|None values not supported": _NONE_HINT,
    r"SymbolicTensor.*'numpy'|numpy\(\) is only available|symbolic `?tf\.Tensor": _SYMBOLIC_HINT,
}


def describe_error(error: Exception) -> str:
    """Return an assertion's message, or else the error's type, message and location."""
    if isinstance(error, AssertionError) and str(error) and "in user code:" not in str(error):
        return str(error)
    description = ": ".join(filter(None, [type(error).__name__, extract_message(error)]))
    for pattern, hint in _HINTS_BY_PATTERN.items():
        if re.search(pattern, description):
            description = f"{description.partition('. ')[0].rstrip('.')}. {hint}"
    if location := _find_answer_line(error):
        filename, line_number = location
        source = linecache.getline(filename, line_number).strip()
        return f"Line {line_number}, `{source}`, raised {description}"
    return description


def extract_message(error: BaseException) -> str:
    """Return the first line of the message that states the cause, or ""."""
    message = _DECORATION.sub("", str(error))
    # AutoGraph indents the original error below its own traceback.
    while match := re.search(r"(?s)in user code:.*?\n\n {4}[\w.]+: ?(.*)", message):
        message = match[1].replace("\n    ", "\n")
    return next((line for line in message.splitlines() if line and not _PREAMBLE.match(line)), "")


def _find_answer_line(error: BaseException) -> tuple[str, int] | None:
    """Return the innermost frame in a cell other than the check's, as a file name and line."""
    frames = _list_frames(error)
    # The first frame is check_exercise's. The kernel names all cells' files in one directory.
    check_path = Path(frames[1][0])
    cell_frames = [
        frame
        for frame in frames
        if (path := Path(frame[0])) != check_path and path.parent == check_path.parent
    ]
    return cell_frames[-1] if cell_frames else None


def _list_frames(error: BaseException) -> list[tuple[str, int]]:
    """Return the frames of `error` and its causes, with those that a graph's message quotes."""
    frames = [(frame.f_code.co_filename, n) for frame, n in traceback.walk_tb(error.__traceback__)]
    frames += [(name, int(n)) for name, n in re.findall(r'File "(.+?)", line (\d+)', str(error))]
    return frames + (_list_frames(error.__cause__) if error.__cause__ else [])
