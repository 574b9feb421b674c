"""The palette, layout and label formatting that all figures share."""

from functools import cache
from itertools import chain

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.text import Text

from tf_tutorials.console import escape_control_characters, format_names, print_notice

# Okabe and Ito's palette, which is distinguishable with color blindness.
COLORS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000"]
BLUE, ORANGE = COLORS[:2]
GRAY, LIGHT_GRAY = "#777777", "#BBBBBB"


@cache
def _get_code_points(family: str) -> frozenset[int]:
    path = font_manager.findfont(font_manager.FontProperties(family=[family]))
    return frozenset(font_manager.get_font(path).get_charmap())


@cache
def _list_font_families() -> list[str]:
    """Return the installed families of regular weight, sans-serif first."""
    fonts = font_manager.fontManager.ttflist
    names = {font.name for font in fonts if (font.weight, font.style) == (400, "normal")}
    # Last Resort maps every character to a box, and the others map some to unrelated symbols.
    names = {name for name in names if not name.startswith(("Last Resort", "cm", "STIXNon"))}
    return sorted(names, key=lambda name: ("Sans" not in name, "Mono" in name, name))


class _FontFallbackFigure(Figure):
    """Draws each character that the default font lacks in an installed font that has it."""

    def draw(self, renderer: RendererBase) -> None:
        unavailable = set()
        for text in self.findobj(Text):
            families = list(text.get_fontfamily())
            for character in text.get_text():
                if character.isascii() or not character.isprintable():
                    continue
                for family in chain(families, _list_font_families()):
                    if ord(character) in _get_code_points(family):
                        families += [] if family in families else [family]
                        break
                else:
                    unavailable.add(character)
            if families != text.get_fontfamily():  # A bold face may have fewer characters.
                text.set(fontfamily=families, fontweight="normal")
        if unavailable:
            print_notice(
                f"No installed font has {format_names(sorted(unavailable), 3)}, so a figure shows "
                "boxes. Install a font such as Noto, then delete Matplotlib's font cache."
            )
        super().draw(renderer)


def format_label(value: object, max_length: int = 24) -> str:
    """Return a user-supplied name truncated to `max_length`, and escaped from TeX parsing."""
    text = escape_control_characters(value)
    if len(text) > max_length:  # Long names often differ only in their suffix.
        suffix_length = (max_length - 1) // 3
        text = f"{text[: max_length - 1 - suffix_length]}…{text[-suffix_length:]}"
    return text.replace("$", r"\$")


def create_figure(
    title: str, column_count: int = 1, size: tuple[float, float] | None = None, sharey: bool = False
) -> tuple[Figure, list[Axes]]:
    """Return a titled figure and its row of axes. `size` is in inches."""
    width, height = size or ((6.4, 9.6, 11.4)[column_count - 1], 4.0)
    figure = _FontFallbackFigure((width, height))
    # Fixed margins, because a layout engine renders the figure twice.
    top = 1 - (0.5 if column_count == 1 else 0.7) / height
    figure.subplots_adjust(0.9 / width, 0.6 / height, 1 - 0.25 / width, top, wspace=0.28)
    figure.suptitle(title, y=1 - 0.12 / height, fontsize=11, fontweight="bold")
    figure.subplots(1, column_count, sharey=sharey)
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, figure.axes


def set_subtitle(ax: Axes, text: str) -> None:
    """Set the title of `ax`, in a smaller and lighter font than the figure's title."""
    ax.set_title(text, fontsize=10, fontweight="normal")


def get_sample_slice(row_count: int, max_count: int = 2000) -> slice:
    """Return a slice that selects about `max_count` evenly spaced rows, or all if fewer."""
    return slice(None, None, 1 + row_count // (max_count + 1))
