"""The saved views of a study's experiment, in the format of MLflow's Views menu."""

import json
from typing import Any

from mlflow import MlflowClient

from core.config.parsing import format_value
from core.evaluation.registry import FALSE_CONTAINMENT, get_summary_titles, to_best_name
from study.spaces.space import Space
from study.storage.repository import StudyRepository
from study.tracking.annotation import (
    CONFIGURATION_TAG,
    INFEASIBLE_PREFIX,
    MAX_CONFIGURATION_LENGTH,
    MEAN_RANKING_TAG,
    RANKING_TAG,
)

Json = dict[str, Any]
VIEW_TAG_PREFIX = "mlflow.sharedViewState."
LANDING_VIEW, SEED_VIEW = "ranking", "seeds"
VIEW_TITLES = {LANDING_VIEW: "Runs, winner first", SEED_VIEW: "Means over seeds"}
LEADING_METRICS = ("best/wsd/accuracy", "best/new_sense/f1", "best/hypernym/mrr")
HEADER_PADDING, VALUE_PADDING, MAX_COLUMN_WIDTH = 14, 26, 320
RUN_NAME_WIDTH, GROUP_NAME_PADDING = 190, 80
"""In pixels."""
NAME_COLUMN, STATUS_COLUMN = "attributes.`Run Name`", "runDateAndNestInfo"


def save_views(client: MlflowClient, experiment_id: str, repository: StudyRepository) -> None:
    space, created = repository.space, int(repository.attributes["created"] * 1000)
    states = {LANDING_VIEW: _build_table(space), SEED_VIEW: _build_seed_table(space)}
    for key, state in states.items():
        state |= _build_charts(space)
        view = {"name": VIEW_TITLES[key], "createdAt": created, "state": json.dumps(state)}
        client.set_experiment_tag(experiment_id, VIEW_TAG_PREFIX + key, json.dumps(view))


def get_landing_path(experiment_id: str) -> str:
    query = f"viewStateShareKey={LANDING_VIEW}&workflowType=machine_learning"
    return f"/#/experiments/{experiment_id}/runs?{query}"


def _list_leading_params(space: Space) -> list[str]:
    """The factors, or else the searched settings, then the selected `beta`."""
    names = [*(space.factor_levels or space.search), "beta"]
    return [name for name in names if name != "seed"]


def _list_metrics(space: Space) -> list[str]:
    summary = (f"{prefix}/{name}" for prefix in ("best", "test") for name in get_summary_titles())
    return [*dict.fromkeys([*map(to_best_name, space.objective), *LEADING_METRICS, *summary])]


def _estimate_width(text: str) -> int:
    """In pixels, in the table's font."""
    return sum(12 if character in "mw" else 7 for character in text)


def _list_values(space: Space, name: str) -> list[Any]:
    """Return a setting's listed values, or a typical one of its range."""
    if name in space.search:
        return [*(space.search[name].values or [0.000123])]
    return [*space.fixed["beta"]] if name == "beta" else []


def _build_table(space: Space) -> Json:
    """The first columns fit a laptop's screen, and no header or listed value is truncated."""

    def measure_column(kind: str, name: str) -> tuple[str, int]:
        widths = [VALUE_PADDING + _estimate_width(str(v)) for v in _list_values(space, name)]
        width = max([HEADER_PADDING + _estimate_width(name), *widths])
        return f"{kind}.`{name}`", min(width, MAX_COLUMN_WIDTH)

    metrics, params = _list_metrics(space), _list_leading_params(space)
    leading_count = len({*map(to_best_name, space.objective), *LEADING_METRICS})
    violation = FALSE_CONTAINMENT.replace("dev/", INFEASIBLE_PREFIX)
    widths = dict(
        [
            *(measure_column("params", name) for name in params),
            *(measure_column("metrics", name) for name in metrics[:leading_count]),
            ("tags.`phase`", 100),
            *(measure_column("params", name) for name in space.search),
            ("params.`seed`", 70),
            *[("params.`dev_fold`", 80)] * bool(space.dev_folds),
            *(measure_column("metrics", name) for name in (*metrics, violation)),
        ]
    )
    # The status column cannot be deselected, so it has its minimum width.
    fixed_widths = {NAME_COLUMN: RUN_NAME_WIDTH, STATUS_COLUMN: 24}
    return {
        "orderByKey": f"tags.`{RANKING_TAG}`",
        "orderByAsc": True,
        "selectedColumns": [*widths],
        "columnOrder": [*fixed_widths, *widths, "duration"],
        "columnWidths": fixed_widths | widths,
    }


def _build_seed_table(space: Space) -> Json:
    """A group's name has its settings, so the metrics precede the params."""
    table = _build_table(space)
    widest_params = {
        name: max(map(format_value, _list_values(space, name)), key=_estimate_width)
        for name in space.search
    }
    widest_name = f"{space.format_params(widest_params)} (#000)"[:MAX_CONFIGURATION_LENGTH]
    name_width = GROUP_NAME_PADDING + _estimate_width(f"Group: {widest_name}")
    keys = [{"mode": "tag", "groupByData": CONFIGURATION_TAG}]
    return table | {
        "columnOrder": sorted(table["columnOrder"], key=lambda name: name.startswith("params.")),
        "columnWidths": table["columnWidths"] | {NAME_COLUMN: max(name_width, 2 * RUN_NAME_WIDTH)},
        # An order by the metric would leave each group's worst runs for MLflow's later pages.
        "orderByKey": f"tags.`{MEAN_RANKING_TAG}`",
        "searchFilter": "tags.trial LIKE '%'",
        "groupBy": {"aggregateFunction": "average", "groupByKeys": keys},
    }


def _build_charts(space: Space) -> Json:
    """MLflow's default would plot a `best/` metric by epoch, which does not average seeds."""
    metrics, section = _list_metrics(space), "summary"
    charts: list[Json] = [{"type": "BAR", "metricKey": name} for name in metrics]
    curves = {"type": "LINE", "metricKey": space.objective[0], "xAxisKey": "step"}
    # A chart without `lineSmoothness` is smoothed by 70%.
    charts.insert(1, curves | {"lineSmoothness": 0, "useGlobalLineSmoothing": True})
    common = {"metricSectionId": section, "isGenerated": False, "deleted": False}
    return {
        "compareRunCharts": [
            common | chart | {"uuid": f"{section}-{index}", "displayName": chart["metricKey"]}
            for index, chart in enumerate(charts)
        ],
        "compareRunSections": [{"uuid": section, "name": "Summary", "display": True, "columns": 2}],
        "isAccordionReordered": True,
    }
