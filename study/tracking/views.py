"""The saved views of a study's experiment, in the format of MLflow's Views menu."""

import json
from typing import Any

from mlflow import MlflowClient

from core.evaluation.registry import FALSE_CONTAINMENT, get_summary_titles, to_best_name
from study.spaces.space import Space
from study.storage.repository import StudyRepository
from study.tracking.annotation import CONFIGURATION_TAG, INFEASIBLE_PREFIX, RANKING_TAG

Json = dict[str, Any]
LANDING_VIEW, SEED_VIEW = "ranking", "seeds"
VIEW_TITLES = {LANDING_VIEW: "Runs, winner first", SEED_VIEW: "Means over seeds"}
LEADING_METRICS = ("best/wsd/accuracy", "best/new_sense/f1", "best/hypernym/mrr")
HEADER_PADDING, VALUE_PADDING, MAX_COLUMN_WIDTH = 14, 26, 320
"""In pixels."""
NAME_COLUMN, STATUS_COLUMN = "attributes.`Run Name`", "runDateAndNestInfo"


def save_views(client: MlflowClient, experiment_id: str, repository: StudyRepository) -> None:
    space, created = repository.space, int(repository.attributes["created"] * 1000)
    states = {
        LANDING_VIEW: _build_table(space, name_width=190),
        SEED_VIEW: _build_table(space, name_width=290) | _group_seeds(),
    }
    for key, state in states.items():
        state |= _build_charts(space)
        view = {"name": VIEW_TITLES[key], "createdAt": created, "state": json.dumps(state)}
        client.set_experiment_tag(experiment_id, f"mlflow.sharedViewState.{key}", json.dumps(view))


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


def _build_table(space: Space, name_width: int) -> Json:
    """The first columns fit a laptop's screen, and no header or listed value is truncated."""

    def measure_column(kind: str, name: str) -> tuple[str, int]:
        values = space.fixed["beta"] if name == "beta" else ()
        if name in space.search:
            values = space.search[name].values or ["0.000123"]
        widths = [VALUE_PADDING + _estimate_width(str(value)) for value in values]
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
    fixed_widths = {NAME_COLUMN: name_width, STATUS_COLUMN: 24}
    return {
        "orderByKey": f"tags.`{RANKING_TAG}`",
        "orderByAsc": True,
        "selectedColumns": [*widths],
        "columnOrder": [*fixed_widths, *widths, "duration"],
        "columnWidths": fixed_widths | widths,
    }


def _group_seeds() -> Json:
    keys = [{"mode": "tag", "groupByData": tag} for tag in ("phase", CONFIGURATION_TAG)]
    return {
        "searchFilter": "tags.trial LIKE '%'",
        "groupBy": {"aggregateFunction": "average", "groupByKeys": keys},
    }


def _build_charts(space: Space) -> Json:
    """MLflow's default would plot a `best/` metric by epoch, which does not average seeds."""
    metrics, section = _list_metrics(space), "summary"
    charts: list[Json] = [{"type": "BAR", "metricKey": name} for name in metrics]
    charts.insert(1, {"type": "LINE", "metricKey": space.objective[0], "xAxisKey": "step"})
    common = {"metricSectionId": section, "isGenerated": False, "deleted": False}
    return {
        "compareRunCharts": [
            common | chart | {"uuid": f"{section}-{index}", "displayName": chart["metricKey"]}
            for index, chart in enumerate(charts)
        ],
        "compareRunSections": [{"uuid": section, "name": "Summary", "display": True, "columns": 2}],
        "isAccordionReordered": True,
    }
