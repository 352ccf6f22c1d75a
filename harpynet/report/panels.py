"""A panel of a plot: a box of pixels with its scales, ticks and marks, as SVG elements."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from harpynet.report.markup import Markup, joined, tag

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, RED, GREY, RULE = "#0072b2", "#d55e00", "#555", "#0002"


class Scale(NamedTuple):
    low: float
    high: float
    first_pixel: float
    last_pixel: float
    knee: float | None = None  # beyond about this size, the scale is logarithmic

    def __call__(self, values: ArrayLike) -> Any:
        """Values beyond the scale go to its ends."""
        ends = self._squeezed([self.low, self.high])
        return np.interp(self._squeezed(values), ends, [self.first_pixel, self.last_pixel])

    def ticks(self, spacing: float) -> list[float]:
        """Round values, at least `spacing` pixels apart."""
        if self.knee:
            return self._spreading_ticks(spacing)
        least = (self.high - self.low) * spacing / abs(self.last_pixel - self.first_pixel)
        unit = 10 ** math.floor(math.log10(least))
        step = next(unit * factor for factor in (1, 2, 5, 10, 20) if unit * factor >= least)
        return [n * step for n in range(math.ceil(self.low / step), int(self.high / step) + 1)]

    def _spreading_ticks(self, spacing: float) -> list[float]:
        ticks = [0.0]
        for power, factor, sign in itertools.product(range(9), (1, 2, 5), (1, -1)):
            value = sign * factor * 10**power
            if self.low <= value <= self.high and abs(self(ticks) - self(value)).min() >= spacing:
                ticks.append(value)
        return sorted(ticks)

    def _squeezed(self, values: ArrayLike) -> np.ndarray:
        return np.arcsinh(np.divide(values, self.knee)) if self.knee else np.asarray(values)


class Panel(NamedTuple):
    x: Scale
    y: Scale  # its first pixel is the bottom

    def frame(self, *title: str, tick_spacing: float = 20) -> Markup:
        """The title above, and a labelled rule at each tick of the vertical scale."""
        left, right = self.x.first_pixel, self.x.last_pixel
        parts = [tag("text", *title, x=left, y=self.y.last_pixel - 7, fill=GREY)]
        for value in self.y.ticks(tick_spacing):
            y = self.y(value)
            parts.append(tag("line", x1=left, x2=right, y1=y, y2=y, stroke=RULE))
            parts.append(label(f"{value:,g}", left - 6, y + 4, "end"))
        return joined(*parts)

    def axis(self, unit: str = "", spacing: float = 45) -> Iterator[Markup]:
        bottom = self.y.first_pixel
        for value in self.x.ticks(spacing):
            x = self.x(value)
            yield tag("line", x1=x, x2=x, y1=bottom, y2=bottom + 4, stroke=GREY)
            yield label(f"{value:g}{unit}", x, bottom + 16)

    def line(self, xs: ArrayLike, ys: ArrayLike, colour: str, **style: Any) -> Markup:
        return tag("polyline", points=self._points(xs, ys), fill="none", stroke=colour, **style)

    def area(self, xs: np.ndarray, ys: np.ndarray, colour: str, **style: Any) -> Markup:
        outline = [xs[0], *xs, xs[-1]], [self.y.low, *ys, self.y.low]
        return tag("polygon", points=self._points(*outline), fill=colour, **style)

    def dot(self, x: float, y: float, radius: float, tip: str, **style: Any) -> Markup:
        return tag("circle", tag("title", tip), cx=self.x(x), cy=self.y(y), r=radius, **style)

    def _points(self, xs: ArrayLike, ys: ArrayLike) -> str:
        return " ".join(map("{:.1f},{:.1f}".format, self.x(xs), self.y(ys)))


def label(text: str, x: float, y: float, anchor: str = "middle", **style: Any) -> Markup:
    return tag("text", text, x=x, y=y, text_anchor=anchor, **{"fill": GREY, **style})


def drawing(width: float, height: float, about: str, *parts: str, **attributes: Any) -> Markup:
    paper = tag("rect", width=width, height=height, fill="white")
    style: dict[str, Any] = {
        "font_family": "sans-serif",
        "font_size": 11,
        "role": "img",
        "aria_label": about,
    }
    return tag("svg", paper, *parts, width=width, height=height, **style, **attributes)
