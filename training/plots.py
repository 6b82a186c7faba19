"""Pictures of training: metrics against time, for one job or several, and a sweep's scores.

matplotlib is imported only to draw, so that a plain install can import the modules that use this one.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BytesIO
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Rows: TypeAlias = Sequence[Mapping[str, Any]]

MAX_PANELS = 24
MAX_POINTS = 300
COLUMNS = 3
_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}


def plot_metrics(jobs: Mapping[str, Rows]) -> bytes | None:
    """A PNG, if there are any metrics. Dashed lines mark where a lesson was passed."""
    numbers = (key for rows in jobs.values() for row in rows for key in row if _is_number(row[key]))
    metrics = [key for key in dict.fromkeys(numbers) if key not in ("step", "seconds", "lesson")][:MAX_PANELS]
    if not metrics:
        return None
    columns = min(COLUMNS, len(metrics))
    lines = -(-len(metrics) // columns)
    with _figure(4.5 * columns, 3 * lines + 0.5) as figure:
        legend = {}
        for position, metric in enumerate(metrics, 1):
            axes = figure.add_subplot(lines, columns, position, title=metric, xlabel="minutes")
            for number, (name, rows) in enumerate(jobs.items()):
                legend[name] = _draw(axes, rows, metric, f"C{number}")
        if len(jobs) > 1:
            figure.legend(legend.values(), legend.keys(), loc="outside lower center", ncols=2 * columns)
        return _png(figure)


def plot_scores(scores: Mapping[str, float], measure: str) -> bytes:
    """A PNG with a bar for each name, the first at the top."""
    with _figure(8, 1 + 0.35 * len(scores)) as figure:
        axes = figure.add_subplot(xlabel=measure)
        axes.bar_label(axes.barh(list(scores), list(scores.values())), fmt="%.3g", padding=3)
        axes.invert_yaxis()
        return _png(figure)


@contextmanager
def _figure(width: float, height: float) -> Iterator["Figure"]:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(_STYLE):
        yield Figure((width, height), layout="constrained")


def _png(figure: "Figure") -> bytes:
    picture = BytesIO()
    figure.savefig(picture, format="png", dpi=90)
    return picture.getvalue()


def _draw(axes: "Axes", rows: Rows, metric: str, colour: str) -> Any:
    points = np.array([(row["seconds"] / 60, row[metric]) for row in rows if _is_number(row.get(metric))])
    if len(points) > MAX_POINTS:
        points = np.array([group.mean(axis=0) for group in np.array_split(points, MAX_POINTS)])
    for before, after in pairwise([{"lesson": 0}, *rows]):
        if after["lesson"] != before["lesson"]:
            axes.axvline(after["seconds"] / 60, color=colour, linestyle="--", linewidth=0.8, alpha=0.6)
    minutes, values = points.reshape(-1, 2).T
    return axes.plot(minutes, values, color=colour, linewidth=1.2, marker="." if len(points) < 20 else "")[0]


def _is_number(value: object) -> bool:
    return isinstance(value, int | float)
