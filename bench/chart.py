"""The chart of the core sets: each workload's ratio to its fastest peer, one panel a set."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from bench import machine, table
from bench.contenders import PRECISIONS
from bench.race import Outcome, Race

COLUMNS = [
    {
        "conv_transpose": "Transposed convolution",
        "conv": "Convolution",
        "long": "Long kernels",
        "network": "ResNet-50",
    },
    {"matmul": "Matmul", "pooling": "Pooling", "sampling": "Sampling"},
    {"resize": "Resizing", "filter": "Gaussian blur", "grad": "Gradients"},
]
COLOURS = {"fastconv": "#2a6fb0", "high": "#8fc1e8"}
BEHIND = "#d9662b"
LEGEND = {
    "the default precision": COLOURS["fastconv"],
    'precision="high"': COLOURS["high"],
    "slower than the peer": BEHIND,
}


def ratios_of(outcome: Outcome) -> dict[str, float]:
    return {ours: ratio for ours in PRECISIONS if (ratio := outcome.ratio(ours))}


def draw(race: Race, outcomes: list[Outcome]) -> Figure:
    groups = table.by_set([o for o in outcomes if o.counted and ratios_of(o)])
    columns = [{titles[s]: groups[s] for s in titles if s in groups} for titles in COLUMNS]
    figure = Figure(figsize=(13, 9), layout="constrained")
    figure.suptitle("fastconv's speed over the fastest peer of each workload", fontsize=15)
    figure.legend(
        handles=[Patch(color=colour, label=label) for label, colour in LEGEND.items()],
        title=machine.describe(race.threads, race.isa, race.peak),
        loc="outside lower center",
        ncols=len(LEGEND),
        frameon=False,
    )
    for part, column in zip(figure.subfigures(1, len(columns)), columns):
        if column:
            heights = [len(group) for group in column.values()]
            panels = part.subplots(len(column), squeeze=False, height_ratios=heights, sharex=True)
            for panel, (title, group) in zip(panels.flat, column.items()):
                draw_set(panel, title, group)
            ratios = [r for group in column.values() for o in group for r in ratios_of(o).values()]
            low, high = min(*ratios, 0.7) / 1.1, max(*ratios, 2)
            panel.set_xlim(low, high * (high / low) ** 0.7)  # leaves room for the labels
    return figure


def draw_set(panel: Axes, title: str, group: list[Outcome]) -> None:
    group = sorted(group, key=lambda outcome: max(ratios_of(outcome).values()))
    for position, outcome in enumerate(group):
        ratios = ratios_of(outcome)
        height = 0.8 / len(ratios)
        for index, (ours, ratio) in enumerate(ratios.items()):
            colour = COLOURS[ours] if ratio >= 1 else BEHIND
            panel.barh(position + 0.4 - (index + 0.5) * height, ratio - 1, height, 1, color=colour)
        peers = " / ".join(dict.fromkeys(map(outcome.fastest_peer, ratios)))
        label = " / ".join(f"{ratio:.2f}x" for ratio in ratios.values()) + f" {peers}"
        where = max(*ratios.values(), 1), position
        panel.annotate(label, where, (4, 0), textcoords="offset points", va="center", size=8)
    panel.set_yticks(range(len(group)), [outcome.workload.name for outcome in group])
    panel.set_ylim(-0.6, len(group) - 0.4)
    panel.set_xscale("log", base=2)
    panel.xaxis.set_major_formatter("{x:g}x")
    panel.axvline(1, color="black", linewidth=0.8)
    panel.tick_params(labelsize=8.5, left=False)
    panel.spines[["top", "right", "left"]].set_visible(False)
    means = (table.geometric_mean(o.ratio(ours) for o in group) for ours in PRECISIONS)
    means = " / ".join(f"{mean:.2f}x" for mean in means if mean)
    panel.set_title(f"{title}: {means}", loc="left", size=11, weight="bold")
