"""What a setting's field can be annotated with: tags, and the conditions under which it applies."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from core.config.settings import Settings


class SettingTag(Enum):
    TEXT = auto()
    """The value is taken verbatim: it is neither lower-cased nor parsed as YAML."""
    PATH = auto()
    """The value may be a path. Runs are compared by the file's content, not by its location."""
    INPUT = auto()
    """Runs that agree on all such settings have the same encoded inputs."""
    CROSS_CHECKED = auto()
    """Whether the value is valid depends on other settings."""
    SWITCH = auto()
    """The value decides whether other settings apply."""


@dataclass(frozen=True)
class AppliesIf:
    """Marks a setting that cannot change a run unless `condition` holds."""

    condition: Callable[["Settings"], bool]
    requirement: str
    """The condition in words, for error messages."""


IF_CONTAINMENT = AppliesIf(
    lambda settings: settings.geometry_spec.has_containment, "a model with containment"
)
IF_TRAINED = AppliesIf(
    lambda settings: settings.geometry_spec.is_trained, "a model that is trained"
)
IF_SENSE_EPISODES = AppliesIf(
    lambda settings: settings.geometry_spec.episode_type == "sense",
    "a model whose episodes sample senses",
)
