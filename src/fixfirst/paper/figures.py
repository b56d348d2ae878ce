"""The paper's Figures 1, 3 and 4."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from fixfirst.arrays import Floats
from fixfirst.paper.methods import Result
from fixfirst.tables.write import atomic

# Okabe and Ito's colours, and a line style each, so that no reader depends on colour.
STYLES: dict[str, tuple[str, Any]] = {
    "dirtiness": ("#d55e00", "-"),
    "activeclean": ("#0072b2", "--"),
    "activeclean-gradient": ("#56b4e9", ":"),
    "activeclean-detector": ("#009e73", "-."),
    "activeclean-detector-0.5": ("#cc79a7", (0, (3, 1, 1, 1, 1, 1))),
    "learned": ("#000000", "-"),
}
GREY = "#666666"


def _panels(title: str) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(10, 4.4), layout="constrained")
    figure.suptitle(title, fontweight="bold")
    panels = list(figure.subplots(1, 2))
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _legend(figure: Figure, axes: Axes, columns: int) -> None:
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=columns, frameon=False)


def simpsons_rows() -> tuple[Floats, dict[str, Floats]]:
    """Five rows' y, and their x: true, shifted by a systematic fault, and with two of the rows cleaned."""
    true = np.arange(1.0, 6.0)
    dirty = true + 6
    return true + np.array([0.2, -0.2, 0.1, 0.2, -0.2]), {
        "true": true,
        "dirty": dirty,
        "mixed": np.where(true > 3, true, dirty),
    }


def figure_1() -> Figure:
    figure, panels = _panels("Figure 1. Retraining on a partly cleaned table can be worse than not cleaning")
    y, xs = simpsons_rows()
    titles = {"dirty": "(a) A systematic fault shifts the model", "mixed": "(b) Two rows cleaned: the slope reverses"}
    span, blue, red = np.array([0.0, 12.0]), STYLES["activeclean"][0], STYLES["dirtiness"][0]
    for axes, (name, title) in zip(panels, titles.items(), strict=True):
        x, clean = xs[name], xs[name] == xs["true"]
        axes.plot(span, np.polyval(np.polyfit(xs["true"], y, 1), span), color=blue, ls="--", label="true model")
        axes.plot(span, np.polyval(np.polyfit(x, y, 1), span), color=red, label="model of the rows as they stand")
        axes.scatter(x[~clean], y[~clean], color=red, marker="x", label="dirty row")
        axes.scatter(x[clean], y[clean], color=blue, label="cleaned row")
        axes.scatter(xs["true"][~clean], y[~clean], facecolors="none", edgecolors=blue, label="its true place")
        for number, place in enumerate(zip(x, y, strict=True), 1):
            axes.annotate(str(number), place, xytext=(-3, 9), textcoords="offset points")
        axes.set(title=title, xlabel="x", ylabel="y", xlim=span, ylim=(0, 6.5), xticks=[], yticks=[])
    _legend(figure, panels[1], 5)
    return figure


def figure_3(results: Result) -> Figure:
    figure, panels = _panels("Figure 3. Dirty rows in each batch of 500")
    for axes, title, study in zip(panels, ("Adult", "Balanced Adult"), (results, results["balanced"]), strict=True):
        for name, (colour, style) in STYLES.items():
            if name != "learned":  # its batches are of another size
                found = study["methods"][name]["dirty_per_batch"]
                axes.plot(range(1, len(found) + 1), found, color=colour, ls=style, label=name)
        axes.set(title=title, xlabel="batch", ylabel="rows that the cleaner changes", ylim=(-10, 520))
    _legend(figure, panels[0], 5)
    return figure


def figure_4(results: Result) -> Figure:
    figure, panels = _panels("Figure 4. The model as cleaning goes on")
    methods = results["methods"]
    lines = [(name, methods[name], *style) for name, style in STYLES.items()]
    lines.append(("dirtiness, the paper's step", results["paper_step"]["dirtiness"], "#e69f00", (0, (6, 2))))
    titles = {"train_accuracy": "Accuracy on the cleaned training rows", "test_loss": "Log loss on the test rows"}
    for axes, (measure, title) in zip(panels, titles.items(), strict=True):
        axes.axhline(methods["all-clean"][measure], color=GREY, lw=0.8, label="all-clean")
        for name, result, colour, style in lines:
            rows, values = ([point[key] for point in result["curve"]] for key in ("rows", measure))
            axes.plot(rows, values, color=colour, ls=style, label=name)
        axes.set_xscale("symlog", linthresh=1000, linscale=0.5)
        axes.set(title=title, xlabel="rows cleaned", xlim=(0, None), xticks=[0, 1000, 3000, 10_000, 30_000])
        axes.minorticks_off()
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    panels[0].yaxis.set_major_formatter(PercentFormatter(1, decimals=2))
    _legend(figure, panels[0], 4)
    return figure


def draw_all(results: Result, folder: Path) -> None:
    for number, figure in ((1, figure_1()), (3, figure_3(results)), (4, figure_4(results))):
        with atomic(folder / f"figure-{number}.png") as partial:
            figure.savefig(partial, format="png", dpi=110)
