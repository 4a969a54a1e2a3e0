"""The typed settings of one run. A setting's field is its only declaration."""

from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, model_validator
from pydantic.fields import FieldInfo
from pydantic.functional_validators import AfterValidator

from core.config.annotations import (
    IF_CONTAINMENT,
    IF_SENSE_EPISODES,
    IF_TRAINED,
    AppliesIf,
    SettingTag,
)
from core.config.components import COMPONENT_KINDS, FILE_KEYS, ComponentFile, GeometryFile
from core.config.data_settings import INPUT_PATH, DataSettings, get_term_defaults
from core.config.registry import (
    FEATURE_GROUPS,
    GEOMETRIES,
    ComponentSpec,
    FeatureGroupSpec,
    GeometrySpec,
    list_feature_flags,
)
from core.utils.errors import InputError, RunError, suggest_name

HIERARCHY_SCORE = "dev/hierarchy/score"
Threshold = Annotated[float, Field(gt=0, lt=1)]
COMPONENT = (SettingTag.CROSS_CHECKED, SettingTag.SWITCH)


class Settings(DataSettings):
    """It also has an attribute for each setting that a registered component declares."""

    model_config = ConfigDict(extra="allow")

    encoder: Annotated[str, *INPUT_PATH] = "bert-base-uncased"
    """A Hugging Face model's name or directory. For `train: terms` the default is
    `sentence-transformers/all-mpnet-base-v2`."""
    max_tokens: Annotated[int, SettingTag.INPUT] = Field(128, ge=8, le=8192)
    """A longer sentence is truncated to a window around the target."""
    max_examples: Annotated[int | None, SettingTag.INPUT] = Field(300, ge=1)
    """At most this many of `train`'s examples of a lemma with one sense are encoded and trained on:
    a fixed sample. The rest only add to its count. `null` is all."""
    pooling: Annotated[Literal["last", "last4"], SettingTag.INPUT] = "last4"
    """The target's vector is from the last layer (the thesis) or the mean of the last four. For
    `train: terms` the default is `last`."""
    train_layers: Annotated[
        Annotated[int, Field(ge=0, le=128)] | Literal["all"],
        SettingTag.INPUT,
        SettingTag.CROSS_CHECKED,
        SettingTag.SWITCH,
    ] = 0
    """0 freezes the encoder, k fine-tunes its top k layers, `all` fine-tunes its embeddings too."""

    model: Annotated[str, *COMPONENT] = "protobox"
    """The geometry: boxes, cones, Gaussians, one of the thesis's two vector
    baselines, or your own as `FILE.py:Class`."""
    box_dim: Annotated[int, IF_CONTAINMENT] = Field(8, ge=1, le=1024)
    """The number of dimensions of a box, or of another region."""
    hidden: Annotated[int, IF_TRAINED, SettingTag.SWITCH] = Field(128, ge=0, le=8192)
    """Width of the head's hidden layer. 0 is the thesis's head: one linear layer on raw vectors."""
    dropout: Annotated[float, IF_TRAINED, AppliesIf(lambda s: s.hidden > 0, "`hidden` above 0")] = (
        Field(0.1, ge=0, lt=1)
    )
    """On the head's hidden layer."""

    strategy: Annotated[str, *COMPONENT, IF_SENSE_EPISODES] = "random"
    """Chooses at least half of a target's negatives: at random (S_r), its own children and siblings
    first (S_n), or by your own class."""
    rivals: Annotated[bool, IF_SENSE_EPISODES] = True
    """Compare a target with the other senses of its lemmas, whatever the strategy."""
    n_c: Annotated[int, IF_SENSE_EPISODES] = Field(256, ge=2, le=16384)
    """The number of senses that each target is compared with, itself and its ancestors included."""
    n_s: Annotated[int, IF_TRAINED] = Field(2, ge=1, le=1000)
    """Support examples per sense, at most."""
    n_q: Annotated[int, IF_TRAINED] = Field(2, ge=1, le=1000)
    """Query examples per target, at most. `metricwsd` divides them among a lemma's senses, rounding
    up."""
    targets_per_episode: Annotated[int, IF_TRAINED] = Field(64, ge=1, le=4096)
    """Targets in one training step, each with its own `n_c` senses. 1 is the thesis."""

    negative_weight: Annotated[float | None, IF_CONTAINMENT] = Field(1.0, gt=0)
    """Weight of the mean negative loss relative to the mean positive one. `null` is the thesis's
    single mean over all pairs."""
    parent_weight: Annotated[float, IF_CONTAINMENT] = Field(0.3, ge=0)
    """Weight of a softmax loss for the query's parent. Its own sense and descendants are masked."""
    sense_weight: Annotated[float, IF_CONTAINMENT] = Field(0.1, ge=0)
    """Weight of a softmax loss for the query's own sense."""
    extra_loss: Annotated[str | None, *COMPONENT, IF_CONTAINMENT] = None
    """Your own term, which is added to the geometry's loss."""
    epochs: Annotated[int, IF_TRAINED] = Field(20, ge=1, le=10_000)
    """An epoch makes each training sense the target once; for `metricwsd`, each ambiguous lemma."""
    eval_every: Annotated[int, IF_TRAINED] = Field(1, ge=1)
    """Evaluate on dev after this many epochs, and after the last."""
    lr: Annotated[float, IF_TRAINED] = Field(6e-3, gt=0)
    """AdamW's learning rate for the head."""
    encoder_lr: Annotated[
        float, AppliesIf(lambda s: s.train_layers != 0, "`train_layers` other than 0")
    ] = Field(2e-5, gt=0)
    """AdamW's learning rate for the encoder's fine-tuned layers."""
    lr_decay: Annotated[bool, IF_TRAINED] = True
    """Warm up over the first epoch and decay linearly to zero by the last."""
    seed: Annotated[int, IF_TRAINED] = Field(0, ge=0, le=2**31 - 1)
    """Of the weights, episodes and dropout. It never changes the splits."""

    beta: Annotated[
        tuple[Threshold, ...],
        AfterValidator(lambda values: tuple(sorted(set(values)))),
        IF_CONTAINMENT,
    ] = Field((0.5, 0.7, 0.9), min_length=1)
    """Thresholds of the thesis's hypernym rule. Each is evaluated, and the best on dev is kept."""
    prototype_examples: int | None = Field(30, ge=1)
    """At most this many examples of a lemma with a sense go into its prototype. `null` is all."""
    rule: Annotated[Literal["blend", "discourse", "thesis"], SettingTag.SWITCH] = "blend"
    """The decision rule behind the plain metric names and the exported model. `discourse` is
    `blend` that also reads the lemma's other occurrences in the document."""
    select_by: Annotated[str | None, SettingTag.TEXT, SettingTag.CROSS_CHECKED] = None
    """The dev metric that selects a run's epoch. Unset, it is the study's objective."""
    max_false_containment: Annotated[float, IF_CONTAINMENT] = Field(0.05, ge=0, le=1)
    """An epoch with more false containment is infeasible. It is selected only if no epoch is
    feasible, and its trial cannot win. The default applies if the hierarchy score is an objective
    or `select_by`, and is 0.1 for `gaussians`. It is 1, no limit, for other metrics and in a space
    that searches several geometries with regions."""
    refit: Annotated[bool, SettingTag.CROSS_CHECKED] = False
    """Train again on train and dev together, for the selected number of epochs, before testing."""

    geometry_file: GeometryFile | None = None
    strategy_file: ComponentFile | None = None
    extra_loss_file: ComponentFile | None = None
    """Not settings: the user's files that `model`, `strategy` and `extra_loss` name."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    @model_validator(mode="before")
    @classmethod
    def _add_component_settings(cls, values: dict[str, Any]) -> dict[str, Any]:
        """The settings of a user's component are validated by its class, when that is loaded."""
        fields, files = _get_component_fields(), filter(None, map(values.get, FILE_KEYS))
        user_defaults = {name: v for file in files for name, v in file["defaults"].items()}
        for name in values.keys() - cls.model_fields.keys() - fields.keys() - user_defaults.keys():
            check_setting_name(name, get_setting_fields())
        component_values = {
            name: validate_value(name, values[name], field)
            if name in values
            else field.get_default(call_default_factory=True)
            for name, field in fields.items()
            if name not in user_defaults
        }
        fold = {"dev_fold": values.get("dev_fold") or 0}  # Only a space can leave it unset.
        return user_defaults | get_term_defaults(values) | values | component_values | fold

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        for setting in COMPONENT_KINDS.keys() - self.component_files.keys():
            check_component_name(setting, getattr(self, setting))
        if self.train_layers and not self.geometry_spec.is_trained:
            raise InputError(f"train_layers: must be 0, because {self.model} is not trained.")
        if self.uses_documents and self.inventory_kind == "terms":
            raise InputError("rule: discourse needs documents, and a taxonomy's terms have none.")
        self.check_sources(self.refit)
        return self

    @property
    def geometry_spec(self) -> GeometrySpec | GeometryFile:
        file = self.geometry_file
        return file if file and file.name == self.model else GEOMETRIES[self.model]

    @property
    def component_files(self) -> dict[str, ComponentFile]:
        """The user's, by the setting that names each."""
        return {
            setting: file
            for setting, kind in COMPONENT_KINDS.items()
            if (file := getattr(self, kind.file_key)) and file.name == getattr(self, setting)
        }

    @property
    def component_fingerprints(self) -> dict[str, str]:
        """The hashes of the user's files, by `SETTING.fingerprint`."""
        return {f"{name}.fingerprint": f.fingerprint for name, f in self.component_files.items()}

    def get_component_spec(self, setting: str) -> ComponentSpec | ComponentFile:
        registry = COMPONENT_KINDS[setting].registry
        return self.component_files.get(setting) or registry[getattr(self, setting)]

    @property
    def feature_group_specs(self) -> list[FeatureGroupSpec]:
        """The enabled feature groups."""
        return [
            spec
            for spec in FEATURE_GROUPS.values()
            if self._can_use(spec) and (spec.flag is None or getattr(self, spec.flag.name))
        ]

    @property
    def uses_documents(self) -> bool:
        return self.rule == "discourse"

    @property
    def epoch_count(self) -> int:
        """A geometry that is not trained is evaluated once."""
        return self.epochs if self.geometry_spec.is_trained else 1

    def is_applicable(self, name: str) -> bool:
        """Return whether changing the setting `name` could change this run."""
        if name not in FILE_KEYS and (field := type(self).model_fields.get(name)):
            return all(m.condition(self) for m in field.metadata if isinstance(m, AppliesIf))
        return any(
            name in self.get_component_spec(setting).setting_names and self.is_applicable(setting)
            for setting in COMPONENT_KINDS
            if getattr(self, setting)
        ) or any(
            spec.flag and spec.flag.name == name and self._can_use(spec)
            for spec in FEATURE_GROUPS.values()
        )

    def _can_use(self, spec: FeatureGroupSpec) -> bool:
        """The thesis's rule reads no features, so it has no use for an optional group."""
        if self.inventory_kind not in spec.inventory_kinds:
            return False
        if spec.needs_documents:
            return self.uses_documents
        return spec.flag is None or self.rule != "thesis"

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={k for k in FILE_KEYS if not getattr(self, k)})

    def to_applicable_json(self) -> dict[str, Any]:
        return {name: value for name, value in self.to_json().items() if self.is_applicable(name)}


def _get_component_fields() -> dict[str, FieldInfo]:
    """Components may share a setting only if they declare it identically."""
    specs = (spec for kind in COMPONENT_KINDS.values() for spec in kind.registry.values())
    declared = [item for spec in specs for item in spec.settings.model_fields.items()]
    fields: dict[str, FieldInfo] = {}
    for name, field in declared + [(flag.name, flag.field) for flag in list_feature_flags()]:
        if name in Settings.model_fields or (name in fields and repr(fields[name]) != repr(field)):
            raise RunError(f"A plugin declares the setting {name}, which already exists.")
        fields[name] = field
    return fields


def get_setting_fields() -> dict[str, FieldInfo]:
    """Return every setting, including those of the registered components."""
    fields = {k: field for k, field in Settings.model_fields.items() if k not in FILE_KEYS}
    return fields | _get_component_fields()


def list_settings(tag: SettingTag) -> tuple[str, ...]:
    return tuple(name for name, field in Settings.model_fields.items() if tag in field.metadata)


def check_setting_name(name: str, fields: dict[str, FieldInfo]) -> None:
    if name not in fields:
        hint = suggest_name(name, fields) or " docs/settings.md lists those that need no plugin."
        raise InputError(f"{name}: no such setting.{hint}")


@cache
def get_type_adapter(field: FieldInfo) -> TypeAdapter[Any]:
    annotation: Any = Annotated[field.annotation, *field.metadata, None]
    config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)
    return TypeAdapter(annotation, config=config)


def check_component_name(setting: str, value: Any) -> None:
    registry = COMPONENT_KINDS[setting].registry
    is_optional = Settings.model_fields[setting].default is None
    if str(value) not in registry and not (is_optional and value is None):
        names = ", ".join(["null"] * is_optional + [*registry])
        raise InputError(
            f"{setting}: got {value!r}, but it should be one of {names}, FILE.py:Class, or a name "
            "from an installed plugin."
        )


def validate_value(name: str, value: Any, field: FieldInfo) -> Any:
    """Return `value` converted to the type of `field`, or raise InputError."""
    try:
        return get_type_adapter(field).validate_python(value)
    except ValidationError as error:
        rules = dict.fromkeys(e["msg"].removeprefix("Input should ") for e in error.errors())
        raise InputError(f"{name}: got {value!r}, but it should {' or '.join(rules)}.") from None


TEXT_SETTINGS = list_settings(SettingTag.TEXT)
PATH_SETTINGS = list_settings(SettingTag.PATH)
INPUT_SETTINGS = list_settings(SettingTag.INPUT)
SWITCH_SETTINGS = list_settings(SettingTag.SWITCH)
CROSS_CHECKED_SETTINGS = list_settings(SettingTag.CROSS_CHECKED)
