"""Renders a plot as SVG. Its text is left to the browser, which has fonts for more scripts."""

# mypy: allow-untyped-calls
import io
from codecs import getwriter
from typing import Any

from matplotlib import style
from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG
from matplotlib.figure import Figure

from vecshap.plots._parts.canvas import Drawing
from vecshap.plots._parts.text import with_known_glyphs

_DPI = 130
_SETTINGS = {
    "svg.fonttype": "none",
    "svg.hashsalt": "vecshap",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
}
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])


class _Renderer(RendererSVG):
    def get_text_width_height_descent(self, s: str, prop: Any, ismath: Any) -> Any:
        # matplotlib warns of characters that its fonts lack, even when it only measures them.
        return super().get_text_width_height_descent(with_known_glyphs(s), prop, ismath)


class _Canvas(FigureCanvasSVG):
    def print_svg(self, filename: Any, **_: Any) -> None:
        self.figure.set_dpi(72)  # SVG is laid out in points.
        (width, height), text = self.figure.get_size_inches(), getwriter("utf-8")(filename)
        vectors = _Renderer(72 * width, 72 * height, text, image_dpi=_DPI, metadata=_NO_METADATA)
        renderer: Any = MixedModeRenderer(self.figure, width, height, _DPI, vectors)
        self.figure.draw(renderer)
        renderer.finalize()


def as_svg(drawing: Drawing) -> str:
    file = io.BytesIO()
    with style.context(["default", _SETTINGS]):
        figure = _Canvas(Figure((drawing.width, drawing.height), layout="tight")).figure
        drawing.draw_on(figure.add_subplot())
        figure.savefig(file, format="svg", dpi=_DPI)
    return file.getvalue().decode()
