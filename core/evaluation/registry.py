"""The metric registry. A full name is `split/task/metric` or `split/task/variant/metric`."""

from collections.abc import Mapping

from core.config.settings import HIERARCHY_SCORE as HIERARCHY_SCORE
from core.config.settings import Settings
from core.evaluation import calibration_error, hierarchy, hypernym, new_sense, official_f1, wsd
from core.evaluation.metric import HierarchyMetric, Metric, TaskMetric
from core.utils.errors import InputError, suggest_name
from core.utils.registry import Registry

METRICS = Registry[Metric](
    *hierarchy.METRICS,
    *wsd.METRICS,
    *new_sense.METRICS,
    *hypernym.METRICS,
    *official_f1.METRICS,
    *calibration_error.METRICS,
)
FALSE_CONTAINMENT = "dev/hierarchy/false_containment"
AVERAGE_PRECISION = "dev/hierarchy/average_precision"
SIBLING_AVERAGE_PRECISION = "dev/hierarchy/sibling_average_precision"
SCALE_DEPENDENT_METRICS = tuple(
    f"{split}/hierarchy/{name}"
    for split in ("dev", "test")
    for name in ("score", "false_containment")
)
"""Means of containment, which each geometry defines on its own scale."""
PARAMETER_COUNT = "model/parameters_per_sense"
STEPS_PER_EPOCH, STRATEGY_SHARE = "episode/steps_per_epoch", "episode/strategy_share"
WSD_ACCURACY = "dev/wsd/accuracy"
THESIS_VARIANT, GEOMETRY_VARIANT = "thesis_rule", "geometry"


def get_beta_variant(beta: float) -> str:
    return f"beta_{beta:g}"


def add_variant(name: str, variant: str) -> str:
    """`wsd/accuracy` becomes `wsd/VARIANT/accuracy`."""
    return name.replace("/", f"/{variant}/", 1)


def to_best_name(full_name: str) -> str:
    """`dev/x` at the selected epoch is reported as `best/x`."""
    return f"best/{full_name.removeprefix('dev/')}" if full_name.startswith("dev/") else full_name


def to_gain_name(full_name: str) -> str:
    """`test/wsd/gain/accuracy` is a run's accuracy minus the frozen-encoder baseline's."""
    prefix, _, name = full_name.rpartition("/")
    return f"{prefix}/gain/{name}"


def get_metric(full_name: str) -> Metric:
    _, task, *_, name = full_name.split("/")
    if f"{task}/{name}" not in METRICS:
        raise InputError(f"The metric {full_name} is not registered. Install its plugin.")
    return METRICS[f"{task}/{name}"]


def get_sign(full_name: str) -> int:
    """Return 1 if higher is better, and -1 if lower is."""
    return 1 if get_metric(full_name).direction == "maximize" else -1


def list_task_metrics(task: str | None = None) -> list[TaskMetric]:
    """Return those that exist on dev, of one task or of all."""
    return [
        metric
        for metric in METRICS.values()
        if isinstance(metric, TaskMetric)
        and not metric.is_test_only
        and task in (None, metric.name.partition("/")[0])
    ]


def list_dev_metrics(betas: tuple[float, ...], has_containment: bool) -> list[str]:
    names = [metric.name for metric in list_task_metrics()]
    names += [add_variant(n, v) for v in (THESIS_VARIANT, GEOMETRY_VARIANT) for n in names]
    if has_containment:
        names += [name for name, metric in METRICS.items() if isinstance(metric, HierarchyMetric)]
        names += [
            add_variant(metric.name, get_beta_variant(beta))
            for beta in betas
            for metric in list_task_metrics("hypernym")
        ]
    return [f"dev/{name}" for name in names]


def get_selection_metric(settings: Settings) -> str:
    """Return the metric that selects a run's epoch."""
    return settings.select_by or (
        HIERARCHY_SCORE if settings.geometry_spec.has_containment else WSD_ACCURACY
    )


def check_objective(key: str, full_name: str, settings: Settings) -> None:
    """Raise InputError, naming `key`, unless runs with `settings` have this dev metric."""
    valid_names = list_dev_metrics(settings.beta, settings.geometry_spec.has_containment)
    if full_name in valid_names:
        return
    if full_name.startswith("test/"):
        dev_name = full_name.replace("test/", "dev/", 1)
        raise InputError(f"{key}: must be a dev metric, not {full_name}. Use {dev_name}.")
    if full_name in list_dev_metrics(settings.beta, has_containment=True):
        raise InputError(
            f"{key}: {settings.model} has no containment, and so no {full_name}. "
            f"Set {key} to another dev metric, such as {WSD_ACCURACY}."
        )
    hint = suggest_name(full_name, valid_names) or f" One is {WSD_ACCURACY}."
    raise InputError(f"{key}: {full_name} is not a dev metric.{hint}")


def check_selection_metric(settings: Settings) -> None:
    check_objective("select_by", get_selection_metric(settings), settings)


def get_summary_titles() -> dict[str, str]:
    """Return the columns of summary tables: each metric's name without the split, and its title."""
    return {name: metric.title for name, metric in METRICS.items() if metric.title}


def format_summary_cells(metrics: Mapping[str, float], split: str) -> list[str]:
    values = (metrics.get(f"{split}/{name}") for name in get_summary_titles())
    return ["n/a" if value is None else f"{value:.3f}" for value in values]
