"""The thesis's figures of one trained model."""

from collections import deque

import numpy as np
from matplotlib.ticker import MaxNLocator

from core.geometry.region import RegionGeometry
from core.inference.model import SenseModel
from core.utils.errors import InputError
from study.analysis.figure import BLUE, GRAY, RED, Figure, add_legend, create_axes, escape_label

MAX_GRAPH_SENSES, MAX_CHILDREN, MAX_OUTLINES = 48, 6, 10
THESIS_PAIRS = (("animal.n.01", "dog.n.01"), ("structure.n.01", "house.n.01"))


def find_sense(model: SenseModel, name: str, option: str) -> int:
    """`option` is the command-line option that gave `name`."""
    try:
        return model.find_sense(name)
    except InputError as error:
        raise InputError(f"{option}: {error}") from None


def select_default_pairs(model: SenseModel) -> list[tuple[int, int]]:
    """Return the thesis's pairs, or else the edge whose rarer end has the most examples."""
    graph, counts = model.inventory.graph, model.inventory.example_counts
    named = [(graph.id_by_name.get(a, -1), graph.id_by_name.get(b, -1)) for a, b in THESIS_PAIRS]
    edges = [(parent, child) for child, parents in enumerate(graph.parents) for parent in parents]
    for pairs in (named, [max(edges, key=lambda pair: counts[list(pair)].min())]):
        if usable := [pair for pair in pairs if min(pair) >= 0 and counts[list(pair)].all()]:
            return usable
    first, second = np.argsort(-counts)[:2]
    return [(first, second)]


def plot_intervals(model: SenseModel, geometry: RegionGeometry, a: int, b: int) -> Figure:
    """Figures 4.3 to 4.12."""
    get_label = model.inventory.graph.get_label
    if not model.inventory.has_prototype[[a, b]].all():
        raise InputError(f"--pair: {get_label(0)} has no examples, and so no prototype.")
    canvas, axes = create_axes("dimension", "interval")
    entries = []
    for sense, color, width in ((a, RED, 0.8), (b, BLUE, 0.45)):
        low, high = (bound.numpy() for bound in geometry.compute_bounds(model.prototypes[sense]))
        bars = axes.bar(np.arange(1, len(low) + 1), high - low, width, low, color=color, alpha=0.6)
        entries.append((bars, get_label(sense)))
    axes.use_sticky_edges = False
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    add_legend(canvas, entries)
    a_given_b, b_given_a = geometry.compute_log_containment(*model.prototypes[[b, a]])
    return Figure(
        f"intervals_{a}_{b}",
        f"{get_label(a)} and {get_label(b)}",
        canvas,
        "Each sense's extent in each dimension. P(y | x) is the degree to which y contains x: "
        f"P({get_label(a)} | {get_label(b)}) = {a_given_b.exp():.3f}; "
        f"P({get_label(b)} | {get_label(a)}) = {b_given_a.exp():.3f}.",
    )


def _select_subtree(model: SenseModel, root: int, max_size: int) -> dict[int, list[int]]:
    """Return each sense's children, breadth first, preferring those with the most descendants."""
    graph = model.inventory.graph
    child_matrix, sizes = graph.parent_matrix.T.tocsr(), graph.ancestor_matrix.sum(0)
    tree: dict[int, list[int]] = {root: []}
    queue = deque([root])
    while queue:
        sense = queue.popleft()
        for child in sorted(child_matrix[[sense]].indices, key=lambda c: -sizes[c])[:MAX_CHILDREN]:
            if child not in tree and len(tree) < max_size:
                tree[sense].append(child)
                tree[child] = []
                queue.append(child)
    return tree


def plot_sense_graph(model: SenseModel, root: int) -> Figure:
    """Figure 3.1."""
    graph, tree = model.inventory.graph, _select_subtree(model, root, MAX_GRAPH_SENSES)
    positions: dict[int, tuple[int, int]] = {}

    def assign_positions(sense: int, depth: int) -> None:
        positions[sense] = depth, -len(positions)
        for child in tree[sense]:
            assign_positions(child, depth + 1)

    assign_positions(root, 0)
    canvas, axes = create_axes("", "", height=0.3 + 0.16 * len(positions))
    for sense, (x, y) in positions.items():
        for x0, y0 in (positions[parent] for parent in graph.parents[sense] if parent in positions):
            axes.plot([x0, x0, x], [y0, y, y], color=GRAY, linewidth=0.6)
        label = f" {escape_label(graph.get_label(sense))}"
        axes.text(x, y, label, fontsize="small", va="center", in_layout=False)
    max_depth = max(depth for depth, _ in positions.values())
    axes.set(xlim=(-0.3, 2.5 * max_depth + 2), ylim=(-len(positions), 1))
    axes.set_axis_off()
    sense_count = len(graph.get_subtree(root))
    caption = f"{len(positions)} of its {sense_count:,} senses, the largest branches first."
    return Figure("sense_graph", f"The sense graph under {graph.get_label(root)}", canvas, caption)


def plot_thresholds(model: SenseModel) -> Figure:
    """Figure 4.2."""
    thresholds = list(model.get_calibration().thesis.lemma_thresholds.values())
    canvas, axes = create_axes("α", "lemmas")
    axes.stairs(*np.histogram(np.round(thresholds, 9), 20), fill=True, color=BLUE)
    caption = (
        f"By the thesis's rule, a use is new if its similarity to every known sense is below its "
        f"lemma's α. Dev has {len(thresholds):,} lemmas."
    )
    return Figure("thresholds", "The distribution of new-sense thresholds", canvas, caption)


def plot_outlines(model: SenseModel, geometry: RegionGeometry, root: int, number: int) -> Figure:
    """`model` is the two-dimensional model of trial `number`."""
    get_label = model.inventory.graph.get_label
    canvas, axes = create_axes("dimension 1", "dimension 2", height=5)
    entries = []
    for sense in _select_subtree(model, root, MAX_OUTLINES):
        if model.inventory.has_prototype[sense]:
            outline = geometry.compute_outline(model.prototypes[sense])
            (line,) = axes.plot(*outline, linewidth=1)
            entries.append((line, get_label(sense)))
    add_legend(canvas, entries, column_count=2)
    caption = f"Trial #{number}, the best with two dimensions."
    return Figure("regions", f"Regions under {get_label(root)}", canvas, caption)
