"""The thesis's results on ALL (Oda, 2024), to show beside a study of the same data."""

from core.config.data_settings import SEMCOR
from core.config.settings import Settings
from core.evaluation.metric import Metrics

MODEL_NAMES = ("BERT-NN", "MetricWSD", "ProtoBox S_r", "ProtoBox S_n")
METRIC_NAMES = (
    "wsd/accuracy",
    "new_sense/f1",
    "hypernym/accuracy",
    "hypernym/mrr",
    "hypernym/wu_palmer_thesis",
)
PERCENTAGES_BY_ROOT = {
    "living_thing.n.01": (
        (81.6, 16.4, 15.0, 25.9, 75.4),
        (82.1, 15.2, 10.3, 22.3, 76.5),
        (83.2, 14.5, 53.3, 54.7, 86.6),
        (78.4, 10.9, 53.3, 59.3, 86.9),
    ),
    "artifact.n.01": (
        (74.4, 10.2, 9.4, 15.0, 56.7),
        (85.9, 17.7, 3.1, 15.1, 47.5),
        (87.2, 14.1, 18.8, 18.8, 64.9),
        (84.6, 15.5, 9.4, 10.9, 62.6),
    ),
    "entity.n.01": (
        (57.9, 19.5, 6.8, 11.3, 46.0),
        (73.3, 21.2, 7.9, 13.2, 50.1),
        (62.8, 25.1, 10.0, 12.7, 52.5),
        (63.2, 22.5, 6.8, 12.2, 50.8),
    ),
}


def get_published_results(settings: Settings) -> dict[str, Metrics]:
    """The result is empty unless `settings` trains on one of the thesis's data sets."""
    root = (settings.root or "living_thing.n.01").lower()
    if settings.train != SEMCOR or root not in PERCENTAGES_BY_ROOT:
        return {}
    return {
        f"thesis {model}, {root}, on ALL": {
            f"test/{name}": round(value / 100, 3)
            for name, value in zip(METRIC_NAMES, row, strict=True)
        }
        for model, row in zip(MODEL_NAMES, PERCENTAGES_BY_ROOT[root], strict=True)
    }
