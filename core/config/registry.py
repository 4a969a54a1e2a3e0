"""The registries of components, with the settings that each one adds.

An entry names its class by import path, so that settings are validated without importing PyTorch.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.fields import FieldInfo

from core.utils.registry import Registry


class SettingsModel(BaseModel):
    """The docstring under each field is that setting's entry in docs/settings.md."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, coerce_numbers_to_str=True
    )


@dataclass(frozen=True, kw_only=True)
class GeometryTraits:
    """What the package needs to know of a geometry without importing it."""

    has_containment: bool = False
    """Whether it is a `RegionGeometry`. Only those have the hierarchy metrics."""
    episode_type: Literal["sense", "lemma"] | None = "sense"
    """Whether a training episode's targets are senses or ambiguous lemmas.
    None disables training."""
    max_false_containment: float | None = None
    """The default of that setting, if the geometry's scale needs another."""

    @property
    def is_trained(self) -> bool:
        return self.episode_type is not None

    @property
    def containment_scale(self) -> str:
        """Geometries' hierarchy scores are comparable only if this is equal."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class ComponentSpec:
    name: str
    """The value of `model`, `strategy` or `extra_loss` that selects it."""
    implementation: type | str
    """A class with that kind's protocol, or its import path."""
    settings: type[SettingsModel] = SettingsModel
    """The settings that only this component reads. Each needs a default."""

    def __post_init__(self) -> None:
        if required := [
            k for k, field in self.settings.model_fields.items() if field.is_required()
        ]:
            raise ValueError(f"The setting {required[0]} of {self.name} has no default.")

    @property
    def setting_names(self) -> list[str]:
        return [*self.settings.model_fields]


@dataclass(frozen=True, kw_only=True)
class GeometrySpec(ComponentSpec, GeometryTraits):
    @property
    def containment_scale(self) -> str:
        return self.name


@dataclass(frozen=True)
class FeatureFlag:
    """The boolean setting that enables a feature group. It is false in studies that predate it."""

    name: str
    default: bool
    description: str

    @cached_property
    def field(self) -> FieldInfo:
        info = Field(self.default, description=self.description)
        return FieldInfo.from_annotated_attribute(bool, info)


@dataclass(frozen=True, kw_only=True)
class FeatureGroupSpec:
    name: str
    """Its key in stored models."""
    implementation: type | str
    """A `core.inference.features.protocol.FeatureGroup`, or its import path."""
    flag: FeatureFlag | None
    """A new group needs one. With None it is always enabled, which would alter stored studies."""
    needs_documents: bool = False
    """Whether it applies only under `rule: discourse`."""
    inventory_kinds: tuple[str, ...] = ("training", "taxonomy")
    """Where it applies: under these values of `inventory` or, with `terms`, to `train: terms`."""


def list_feature_flags() -> list[FeatureFlag]:
    return [spec.flag for spec in FEATURE_GROUPS.values() if spec.flag]


class BoxSettings(SettingsModel):
    gumbel_beta: float = Field(0.3, ge=1e-4, le=10)
    """The Gumbel temperature of intersections and volumes."""


class ConeSettings(SettingsModel):
    cone_aperture: float = Field(0.5, ge=0.01, le=10)
    """K, which scales the half-aperture of a cone at a given radius."""
    cone_temperature: float = Field(0.03, ge=1e-3, le=10)
    """The hyperbolic distance over which containment falls off at a cone's boundary."""


class GaussianSettings(SettingsModel):
    gaussian_threshold: float = Field(100, gt=0, le=1e4)
    """The KL divergence at which containment is one half."""
    gaussian_temperature: float = Field(0.6, ge=0.01, le=10)
    """How gradually containment falls with the logarithm of the divergence."""


GEOMETRIES = Registry(
    GeometrySpec(
        name="protobox",
        implementation="core.geometry.boxes.geometry:BoxGeometry",
        has_containment=True,
        settings=BoxSettings,
    ),
    GeometrySpec(
        name="cones",
        implementation="core.geometry.cones:ConeGeometry",
        has_containment=True,
        settings=ConeSettings,
    ),
    GeometrySpec(
        name="gaussians",
        implementation="core.geometry.gaussians:GaussianGeometry",
        has_containment=True,
        # Similar densities contain each other, so reversed pairs have more than with boxes.
        max_false_containment=0.1,
        settings=GaussianSettings,
    ),
    GeometrySpec(
        name="metricwsd",
        implementation="core.geometry.vectors:MetricWsdGeometry",
        episode_type="lemma",
    ),
    GeometrySpec(
        name="bert_nn", implementation="core.geometry.vectors:BertNnGeometry", episode_type=None
    ),
)

STRATEGIES = Registry(
    ComponentSpec(name="random", implementation="core.training.strategies:RandomStrategy"),
    ComponentSpec(name="neighbors", implementation="core.training.strategies:NeighborStrategy"),
)

EXTRA_LOSSES = Registry[ComponentSpec]()
"""For plugins. The built-in terms are part of every region geometry's loss."""

ALL_INVENTORIES = ("training", "taxonomy", "terms")
FEATURE_GROUPS = Registry(
    FeatureGroupSpec(
        name="cosine",
        implementation="core.inference.features.cosine:CosineFeatures",
        flag=None,
        inventory_kinds=ALL_INVENTORIES,
    ),
    FeatureGroupSpec(
        name="frequency",
        implementation="core.inference.features.frequency:FrequencyFeatures",
        flag=None,
        inventory_kinds=ALL_INVENTORIES,
    ),
    FeatureGroupSpec(
        name="parent_vote",
        implementation="core.inference.features.parent_vote:ParentVoteFeatures",
        flag=None,
    ),
    FeatureGroupSpec(
        name="geometry",
        implementation="core.inference.features.geometry:GeometryFeatures",
        flag=None,
        inventory_kinds=ALL_INVENTORIES,
    ),
    FeatureGroupSpec(
        name="terms",
        implementation="core.inference.features.terms:TermFeatures",
        flag=None,
        inventory_kinds=("terms",),
    ),
    FeatureGroupSpec(
        name="extra_evidence",
        implementation="core.inference.features.extra_evidence:ExtraEvidenceFeatures",
        flag=FeatureFlag(
            "extra_evidence",
            True,
            "Add a ridge classifier for each lemma to WSD, and the geometry's scores on a "
            "compressed scale to hypernym prediction.",
        ),
    ),
    FeatureGroupSpec(
        name="definitions",
        implementation="core.inference.features.definitions:DefinitionFeatures",
        flag=None,
        inventory_kinds=("taxonomy",),
    ),
    FeatureGroupSpec(
        name="novelty",
        implementation="core.inference.features.novelty:NoveltyFeatures",
        flag=FeatureFlag(
            "learn_novelty",
            False,
            "Add to new-sense detection a classifier, fitted on `train`, of the contexts that tend "
            "to have a new sense. It helps on `entity.n.01`, but not on smaller roots.",
        ),
        inventory_kinds=("training",),
    ),
    FeatureGroupSpec(
        name="word_traits",
        implementation="core.inference.features.word_traits:WordTraitFeatures",
        flag=FeatureFlag(
            "word_traits",
            True,
            "Add to new-sense detection whether the lemma is a name, a compound or long, and its "
            "share of its senses' examples.",
        ),
        inventory_kinds=("training",),
    ),
    FeatureGroupSpec(
        name="topics",
        implementation="core.inference.features.topics:TopicFeatures",
        flag=FeatureFlag(
            "topics",
            True,
            "Under `rule: discourse`, add the document's similarity to those that each sense "
            "occurred in.",
        ),
        needs_documents=True,
        inventory_kinds=("training",),
    ),
)
