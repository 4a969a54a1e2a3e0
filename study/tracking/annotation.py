"""The part of an MLflow run that can change after its trial has ended, as when the winner does."""

from dataclasses import dataclass

RANKING_TAG = "ranking"
"""In ascending order of it, the winner is first."""
CONFIGURATION_TAG = "configuration"
"""A unique name of the configuration, of at most `MAX_CONFIGURATION_LENGTH` characters."""
MAX_CONFIGURATION_LENGTH = 90
MEAN_RANKING_TAG = "mean_ranking"
"""In ascending order of it, a configuration's runs are adjacent, and the best mean is first."""
INFEASIBLE_PREFIX = "infeasible/"
"""It replaces `best/` in an infeasible trial, so that sorting by `best/...` puts that last."""


@dataclass(frozen=True)
class RunAnnotation:
    name: str
    description: str
    """Markdown."""
    tags: dict[str, str]
