"""The part of an MLflow run that can change after its trial has ended, as when the winner does."""

from dataclasses import dataclass

RANKING_TAG = "ranking"
"""In ascending order of it, the winner is first."""
CONFIGURATION_TAG = "configuration"
"""It is equal for all seeds of a configuration."""
INFEASIBLE_PREFIX = "infeasible/"
"""It replaces `best/` in an infeasible trial, so that sorting by `best/...` puts that last."""


@dataclass(frozen=True)
class RunAnnotation:
    name: str
    description: str
    """Markdown."""
    tags: dict[str, str]
