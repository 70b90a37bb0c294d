from pathlib import Path
from statistics import geometric_mean


def draw_times(times: dict[str, list[float]], path: Path) -> None:
    """A row for each tool: a dot for each model, and a bar at their geometric mean."""
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tensoropt"})
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    axes = figure.subplots()
    for row, (tool, seconds) in enumerate(times.items()):
        if not seconds:
            continue
        colour = "#d9480f" if tool == "tensoropt" else "#495057"
        mean = geometric_mean(seconds)
        axes.plot(seconds, [row] * len(seconds), "o", color=colour, alpha=0.35, markersize=5)
        axes.plot([mean], [row], "|", color=colour, markersize=16, markeredgewidth=2.5)
        axes.annotate(f"{mean:.3g} s", (1.01, row), xycoords=("axes fraction", "data"), va="center", color=colour)
    axes.set_yticks(range(len(times)), list(times))
    axes.set_ylim(len(times) - 0.5, -0.5)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("Seconds, whole process. Each dot is a model; the bar and the figure are the geometric mean.")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="x", alpha=0.3)
    figure.savefig(path, metadata={"Date": None})
