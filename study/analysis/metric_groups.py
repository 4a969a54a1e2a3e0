"""The metrics that tables and figures of effects show, in groups that fit a paper's column."""

from typing import NamedTuple

from core.evaluation.registry import GEOMETRY_VARIANT, THESIS_VARIANT, add_variant, get_metric


class MetricGroup(NamedTuple):
    name: str
    title: str
    metrics: list[str]
    """Without the split."""


MAIN_TASK_METRICS = ["wsd/accuracy", "new_sense/f1", "hypernym/mrr"]
HIERARCHY_METRICS = [
    "hierarchy/score",
    "hierarchy/false_containment",
    "hierarchy/average_precision",
]
GROUPS = (
    MetricGroup("hierarchy", "The hierarchy", HIERARCHY_METRICS),
    MetricGroup(
        "geometry",
        "The tasks, from the geometry alone",
        [add_variant(name, GEOMETRY_VARIANT) for name in MAIN_TASK_METRICS],
    ),
    MetricGroup(
        "thesis_rule",
        "Hypernyms, by the thesis's rule",
        [f"hypernym/{THESIS_VARIANT}/{name}" for name in ("accuracy", "mrr", "wu_palmer")],
    ),
    MetricGroup("siblings", "Hypernyms against siblings", ["hierarchy/sibling_average_precision"]),
    MetricGroup("tasks", "The tasks, by the decision rule", MAIN_TASK_METRICS),
)


def list_metric_groups(objective: list[str]) -> list[MetricGroup]:
    """An objective that no group has is a group of its own."""
    names = (name.removeprefix("dev/") for name in objective)
    return [
        MetricGroup(name.replace("/", "_"), "The objective", [name])
        for name in names
        if not any(name in group.metrics for group in GROUPS)
    ] + list(GROUPS)


def format_metric_title(full_name: str, with_variant: bool = True) -> str:
    """`dev/hypernym/geometry/mrr` becomes `geometry hyp. MRR`."""
    metric, variant = get_metric(full_name), full_name.split("/")[2:-1] if with_variant else []
    return " ".join([*(part.replace("_", " ") for part in variant), metric.title or metric.name])
