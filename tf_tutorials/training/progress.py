"""The progress bar of training and sampling, for a terminal or a notebook."""

import html
import io

from tqdm import tqdm

from tf_tutorials.console import is_notebook


class NotebookProgressBar(tqdm):
    """A bar in one cell output, which is emptied on closing. It needs no widget extension."""

    _display_handle = None

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        from IPython.display import display

        content = {}
        if msg != "":  # tqdm erases a bar by displaying "".
            text = str(self)
            element = f'<progress value="{self.n}" max="{self.total}"></progress>'
            content = {"text/plain": text, "text/html": f"{element} {html.escape(text)}"}
        if self._display_handle is None:
            self._display_handle = display(content, raw=True, display_id=True)
        else:
            self._display_handle.update(content, raw=True)
        return True


def create_progress_bar(step_count: int, label: str, initial_step: int = 0) -> tqdm:
    """Return a bar in the notebook or else on standard error, if that is a terminal."""
    options = {"total": step_count, "initial": initial_step, "desc": label, "leave": False}
    if not is_notebook():
        return tqdm(**options, unit="step", disable=None)
    bar_format = "{desc}: {percentage:.0f}%{postfix}, {remaining} left"
    # With miniters=1, tqdm's monitor thread never draws, which could reach another cell.
    return NotebookProgressBar(**options, bar_format=bar_format, miniters=1, file=io.StringIO())


def advance_progress_bar(bar: tqdm, step_count: int, status: str) -> None:
    """Add `step_count` steps, and show `status` from the next redraw."""
    bar.set_postfix_str(status, refresh=False)
    bar.update(step_count)
