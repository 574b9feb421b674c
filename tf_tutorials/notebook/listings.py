"""Listings of the package's current source."""

import inspect
import textwrap
from collections.abc import Callable


class Listing(str):
    """A string that a notebook renders as Markdown."""

    def _repr_markdown_(self) -> str:
        return str(self)

    def __repr__(self) -> str:
        return str(self)


def format_source(*definitions: Callable[..., object]) -> Listing:
    """Return the current source of functions and classes, as one code block for each module."""
    sources_by_module: dict[str, list[str]] = {}
    for definition in definitions:
        source = textwrap.dedent(inspect.getsource(definition))
        sources_by_module.setdefault(definition.__module__, []).append(source)
    return Listing(
        "\n".join(
            "```python\n# {}.py\n\n{}```\n".format(module.replace(".", "/"), "\n\n".join(sources))
            for module, sources in sources_by_module.items()
        )
    )
