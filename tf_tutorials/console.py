"""Notices on standard error, and formatting of users' text for a terminal."""

import os
import re
import shlex
import sys
from collections.abc import Iterable, Sequence


def escape_control_characters(text: object) -> str:
    """Return `text` with control characters escaped, so that a terminal cannot interpret them."""
    controls = r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
    return re.sub(controls, lambda match: ascii(match[0])[1:-1], str(text))


def format_names(names: Iterable[object], max_count: int = 8) -> str:
    """Quote the first `max_count` names, and count the rest."""
    quoted = [repr(str(name)) for name in names]
    suffix = f" and {len(quoted) - max_count:,} more" if len(quoted) > max_count else ""
    return ", ".join(quoted[:max_count]) + suffix


def print_error(error: Exception | str) -> None:
    lines = map(escape_control_characters, str(error).split("\n"))
    print("Error: " + "\n".join(lines), file=sys.stderr)


def is_notebook() -> bool:
    """Return whether output goes to a Jupyter cell."""
    return type(sys.stderr).__module__.startswith("ipykernel")


def print_notice(text: str) -> None:
    """Print a message that is not a result."""
    # Jupyter renders standard error in red, as if the cell had failed.
    print(escape_control_characters(text), file=sys.stdout if is_notebook() else sys.stderr)


def format_shell_command(words: Sequence[str]) -> str:
    """Return `words` quoted for a POSIX shell or, on Windows, for PowerShell."""
    if os.name == "nt":
        return "& " + " ".join("'{}'".format(word.replace("'", "''")) for word in words)
    return shlex.join(words)
