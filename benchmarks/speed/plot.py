"""The ratios as one picture."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib.pyplot as plt

from .cases import Case

_INK, _MUTED, _BLUE = "#282c34", "#848992", "#1f68d6"


def plot(cases: Sequence[Case], ratios: Sequence[float], path: Path) -> None:
    figure, axes = plt.subplots(figsize=(9, 0.34 * len(cases) + 1.1), layout="constrained")
    rows = range(len(cases))
    axes.scatter(ratios, rows, s=45, color=_BLUE, zorder=3)
    for row, ratio in enumerate(ratios):
        axes.text(ratio * 1.12, row, f"{ratio:.3g}x", va="center", color=_INK)
    axes.axvline(1, color=_MUTED, linewidth=0.8, zorder=0)
    axes.set_yticks(rows, [f"{case.name}  vs  {case.peer_name}" for case in cases])
    axes.set(xscale="log", xlim=(0.18, 2 * max(ratios)), xlabel="our rate / the peer's rate")
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.invert_yaxis()
    axes.grid(axis="y", color="#eceef1")
    axes.set_axisbelow(True)
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    figure.savefig(path, dpi=110)
