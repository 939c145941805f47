"""What all figures share: a style, panels by group, and embedding in a page."""

import base64
import io
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import batched
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

BLUE, PALE, ORANGE, GREY = "#1f5f8b", "#cfe0ec", "#c8551b", "#666666"
WIDTH = 8.0
LEGEND_LETTERS = 110  # as many as fit across a figure
_PANELS_PER_PAGE = 12

_STYLE: Any = {
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # a label such as "$0-$25k" is text, not TeX
    "text.usetex": False,
    "svg.fonttype": "none",  # the browser draws the text, in whatever script it is
    "svg.hashsalt": "bayesbandit",
}


@contextmanager
def style() -> Iterator[None]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # only layout uses it
        yield


class Picture(Figure):
    """A figure that keeps its style whenever it is drawn, and shows itself in a notebook."""

    def __init__(self, height: float) -> None:
        super().__init__((WIDTH, height), layout="constrained")

    def draw(self, renderer: Any) -> None:
        with style():
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=100)
        return buffer.getvalue()


def new_axes(height: float) -> tuple[Figure, Axes]:
    figure = Picture(height)
    return figure, figure.add_subplot()


def embedded(figure: Figure, kind: str = "svg") -> str:
    """A figure as the source of an image, which can run no script and needs no network."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=110, metadata={"Date": None} if kind == "svg" else None)
    media = "svg+xml" if kind == "svg" else kind
    return f"data:image/{media};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def short(label: str, width: int = 30) -> str:
    return textwrap.fill(
        "".join(filter(str.isprintable, label)), width, max_lines=2, placeholder="…"
    )


def offer_colours(count: int) -> Any:
    """A colour for each offer, from light to dark, so that they keep their order in print."""
    shades = [0.95 - 0.9 * index / max(count - 1, 1) for index in range(count)]
    return mpl.colormaps["viridis"](shades)


def as_percent(axis: Any) -> None:
    axis.set_major_formatter(PercentFormatter(1))


def panels(
    groups: Sequence[str], draw: Callable[[Axes, str], None], x: str, y: str, top: float
) -> Figure:
    """A panel of rates or shares per group, all on one scale."""
    columns = len(groups) if len(groups) < 4 else 2 if len(groups) == 4 else 3
    rows = -(-len(groups) // columns)
    figure = Picture(0.9 + rows * (3.0 if columns == 1 else 2.0))
    for index, group in enumerate(groups):
        axes = figure.add_subplot(rows, columns, index + 1)
        draw(axes, group)
        axes.set(title=short(group), ylim=(0, top), ylabel=y if index % columns == 0 else "")
        axes.set_xlabel(short(x) if index >= len(groups) - columns else "")
        as_percent(axes.yaxis)
    legend_above(figure)
    return figure


def legend_above(figure: Figure) -> None:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    fitting = max(LEGEND_LETTERS // (max(map(len, labels)) + 8), 1)
    figure.legend(handles, labels, loc="outside upper center", ncols=min(len(labels), fitting))


def paginate(groups: Sequence[str]) -> list[Sequence[str]]:
    """The groups, as many at a time as print on one page."""
    return [list(page) for page in batched(groups, _PANELS_PER_PAGE)]


def evenly[T](items: Sequence[T], most: int) -> list[T]:
    """All the items or, if there are more, so many from the first to the last in even steps."""
    count = min(len(items), most)
    return [items[round(step * (len(items) - 1) / max(count - 1, 1))] for step in range(count)]
