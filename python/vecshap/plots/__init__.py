"""Plots of an Explanation. Each takes `max_display`, `ax` and `show`, and returns the Axes."""

# ruff: noqa: E402
from vecshap._support.extras import require

require("matplotlib", "plot")

from vecshap.plots._bar import bar
from vecshap.plots._beeswarm import beeswarm
from vecshap.plots._heatmap import heatmap
from vecshap.plots._interactions import interactions
from vecshap.plots._scatter import scatter
from vecshap.plots._waterfall import waterfall

__all__ = ["bar", "beeswarm", "heatmap", "interactions", "scatter", "waterfall"]
