"""Conversion of stored data to the current format. No other module knows an earlier one.

Every function converts in memory, and returns current data unchanged.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from core.config.components import FILE_KEYS, list_stored_files
from core.config.registry import list_feature_flags
from core.config.settings import Settings, get_setting_fields
from core.utils.archive import ArrayArchive
from core.utils.errors import check_format_version

FORMAT_VERSION = 6
"""Of stores, studies, models and checkpoints."""
OBSOLETE_EPISODE_REASON = (
    "an earlier release trained its runs on episodes in which n_c also set the number of steps, "
    "and often left the strategy no senses to choose"
)
"""Why the effects of `list_confounded_settings` are unknown."""
FULL_MODEL_SECTION = "full_model"
"""The optional section of a run's result that has the model with the held-out examples."""
LEMMA_SUMS_SECTION = "lemma_sums"
"""The section of a result with each test metric's terms by lemma. Formats before 5 lack it."""
Json = dict[str, Any]

_FORMAT_1_DEFAULTS: Json = {
    "root": None, "taxonomy": None, "train": "semcor", "dev": None, "test": None, "wsdeval": None,
    "glosses": False, "encoder": "bert-base-uncased", "max_tokens": 128, "pooling": "last4",
    "train_layers": 0, "model": "protobox", "box_dim": 8, "gumbel_beta": 0.3, "hidden": 512,
    "dropout": 0.3, "strategy": "random", "rivals": True, "n_c": 256, "n_s": 2, "n_q": 2,
    "targets_per_episode": 64, "negative_weight": 1.0, "parent_weight": 0.3, "sense_weight": 0.1,
    "epochs": 20, "eval_every": 1, "lr": 0.003, "encoder_lr": 2e-05, "lr_decay": True, "seed": 0,
    "beta": [0.5, 0.7, 0.9], "prototype_examples": 30, "rule": "blend", "select_by": None,
    "max_false_containment": 0.05, "refit": False,
}  # fmt: skip
_FORMAT_4_DEFAULTS: Json = _FORMAT_1_DEFAULTS | {
    "max_examples": 300, "extra_evidence": True, "learn_novelty": False, "word_traits": True,
    "topics": True,
}  # fmt: skip
_IMPLIED_VALUES: Json = {
    "max_examples": None,
    "inventory": "training",
    "extra_loss": None,
    "dev_fold": 0,
}
"""For each field of `Settings` added after format 1, the value that earlier runs had in effect."""

_FEATURE_NAMES = {
    "cosine": "sense_cosine", "word_cosine": "entry_cosine", "expert": "ridge_score",
    "count": "log_entry_count", "sense_count": "log_sense_count", "rarity": "sense_rarity",
    "examples": "log_lemma_count", "senses": "log_polysemy", "rarest": "max_entry_rarity",
    "capital": "capitalization_rate", "compound": "is_compound", "letters": "log_length",
    "share": "entry_share", "trust": "topic_reliability", "bare": "has_no_examples",
    "vote": "log_vote", "others_vote": "log_other_lemma_vote", "children": "child_cosine",
    "head_word": "is_head_word_sense", "same_word": "is_lemma_sense",
    "inside": "log_containment", "inside_compressed": "log_containment_compressed",
    "around": "log_reverse_containment", "around_compressed": "log_reverse_containment_compressed",
    "learned_cosine": "embedding_cosine",
    "learned_cosine_compressed": "embedding_cosine_compressed",
}  # fmt: skip
_ARRAY_NAMES = {
    "memory/centre": "sense_vectors/center",
    "memory/senses": "sense_vectors/directions",
    "memory/entries": "features/cosine/entry_directions",
    "memory/children": "features/parent_vote/child_directions",
    "memory/experts": "features/extra_evidence/ridge_weights",
    "memory/novelty": "features/novelty/weights",
    "memory/capitals": "features/word_traits/capitalization_rates",
    "memory/topics": "features/topics/sense_topics",
}
_BASELINE_NAMES = {
    "no model": "frequency baseline",
    "frozen vectors, read well": "frozen-encoder baseline",
}


def _get_implied_values() -> Json:
    return {flag.name: False for flag in list_feature_flags()} | _IMPLIED_VALUES


def add_implied_settings(values: Json) -> Json:
    """Add the settings that did not exist when `values` was written."""
    return values | {name: v for name, v in _get_implied_values().items() if name not in values}


def _migrate_settings(values: Json, required_names: Sequence[str] = ()) -> Json:
    """Also drop an uninstalled plugin's settings. `required_names` stay, and fail validation."""
    names = {*get_setting_fields(), *FILE_KEYS, *required_names}
    names |= {name for file in list_stored_files(values) for name in file.defaults}
    return add_implied_settings({name: value for name, value in values.items() if name in names})


def get_identifying_settings(settings: Settings) -> Json:
    """Omit later settings that have no effect, so that adding one changes no earlier run's key."""
    implied, values = _get_implied_values(), settings.to_json()
    values.get("geometry_file", {}).pop("loss_variant_of", None)
    return {
        name: value
        for name, value in values.items()
        if name in (*_FORMAT_1_DEFAULTS, *FILE_KEYS)
        or (value != implied[name] if name in implied else settings.is_applicable(name))
    }


def migrate_study(attributes: Json, name: str) -> Json:
    """A resumed study's attributes are written one at a time, so each is converted separately."""
    check_format_version(attributes["format"], FORMAT_VERSION, f"The study {name}")
    space = dict(attributes["space"])
    space.setdefault("component_files", {"model": space.pop("geometry_files", {})})
    files = (file for by_value in space["component_files"].values() for file in by_value.values())
    required_names = [name for file in files for name in file["defaults"]]
    required_names += attributes.get("enabled_flags", ())
    space["fixed"] = _migrate_settings(space["fixed"], required_names)
    if "defaults" not in space:
        implied = _get_implied_values().items()
        space["defaults"] = _FORMAT_4_DEFAULTS | {
            k: v for k, v in implied if space["fixed"][k] == v
        }
        space["time_limit"] = space.pop("seconds")
    space.setdefault("sampler", "tpe")
    space.setdefault("is_modeled", False)  # Its winner stays the same.
    space["defaults"] = _migrate_settings(space["defaults"])
    baselines = {
        _migrate_baseline_name(baseline): metrics
        for baseline, metrics in attributes.get("references", {}).items()
    }
    design = attributes.get("design")
    design = design and {"has_arms": False} | design
    return {"baselines": baselines} | attributes | {"space": space, "design": design}


def predates_cross_fitting(attributes: Json) -> bool:
    """Return whether the trial or checkpoint with these attributes was scored before format 5.

    Dev was then scored without cross-fitting, and `wu_palmer` was the thesis's formula.
    """
    return attributes.get("format", 1) < 5


def may_have_other_reading(attributes: Json, settings: Settings) -> bool:
    """Return whether this release may read the trial's unchanged files as another data set.

    Format 5 corrected lemmas and splits, and format 6 a taxonomy's links, definitions and names.
    """
    return attributes.get("format", 1) < (6 if settings.taxonomy else 5)


def has_obsolete_episodes(attributes: Json, settings: Settings) -> bool:
    """Return whether the trial or checkpoint trained on episodes that this release cannot sample.

    Before format 6, a step's targets shared one set of `n_c` senses. The thesis's episodes, with
    one target and no rivals, have not changed.
    """
    is_changed = settings.targets_per_episode > 1 or settings.rivals
    return attributes.get("format", 1) < 6 and settings.is_applicable("n_c") and is_changed


def list_confounded_settings(attributes: Json, settings: Settings) -> list[str]:
    """Return those that did not change what they name, in the trial with these attributes."""
    if not has_obsolete_episodes(attributes, settings):
        return []
    was_capped = settings.targets_per_episode > settings.n_c // 2
    return ["n_c", "strategy", *["targets_per_episode"] * was_capped]


def get_trial_phase(attributes: Json) -> Any:
    """Before format 5, a trial recorded only its origin, and whether it could be pruned."""
    if "phase" in attributes:
        return attributes["phase"]
    return (
        "inherited" if "origin" in attributes else "start" if attributes["protected"] else "search"
    )


def is_metric_redefined(full_name: str, attributes: Json) -> bool:
    """Return whether its values in that trial or checkpoint are incomparable with current ones."""
    on_dev = r"dev/(hierarchy/.*|hypernym/beta_.*/(accuracy|mrr))"
    is_unchanged = re.fullmatch(rf"{on_dev}|test/.*(?<!wu_palmer)", full_name)
    return predates_cross_fitting(attributes) and not is_unchanged


def migrate_run_key(key: str) -> str:
    """Convert the tag that identifies an MLflow run within its study."""
    kind, _, name = key.partition(": ")
    return f"baseline: {_migrate_baseline_name(name)}" if kind == "reference" else key


def _migrate_baseline_name(name: str) -> str:
    """The name may end in that of a data variant, in parentheses."""
    baseline, separator, variant = name.partition(" (")
    return _BASELINE_NAMES[baseline] + separator + variant


def migrate_model(archive: ArrayArchive) -> ArrayArchive:
    check_format_version(archive.metadata["format"], FORMAT_VERSION, "The model")
    arrays, metadata = archive.arrays, dict(archive.metadata)
    metadata["settings"] = _migrate_settings(metadata["settings"])
    if metadata["format"] < 5:
        arrays = {_ARRAY_NAMES.get(name, name): array for name, array in arrays.items()}
        del metadata["irregular"]
        groups = ["cosine", "frequency", "parent_vote", "geometry"]
        groups += sorted(name.split("/")[1] for name in arrays if name.startswith("features/"))
        arrays["provenance/packed_taxonomy"] = np.zeros(0, np.uint8)
        arrays["provenance/text_hashes"] = np.zeros(0, np.int64)
        metadata |= {
            "provenance": {},
            "calibration": _migrate_calibration(
                metadata["calibration"], metadata["settings"]["beta"]
            ),
            "sense_vectors": metadata.pop("memory"),
            "features": {name: {} for name in groups},
            "inventory": metadata["inventory"] | {"kind": "training"},
        }
    return ArrayArchive(arrays, metadata | {"format": FORMAT_VERSION})


def migrate_result(archive: ArrayArchive) -> ArrayArchive:
    """Convert a finished run's archive: its model and its test results."""
    model, result = archive.get_section("model"), ArrayArchive(metadata=dict(archive.metadata))
    if model.metadata["format"] < 5:
        names = {"right": "is_correct", "said": "prediction"}
        examples = archive.metadata["examples"]
        result.metadata["examples"] = [_rename_keys(example, names) for example in examples]
    if LEMMA_SUMS_SECTION in archive.metadata:
        result.set_section(LEMMA_SUMS_SECTION, archive.get_section(LEMMA_SUMS_SECTION))
    for name in {"model", FULL_MODEL_SECTION} & archive.metadata.keys():
        result.set_section(name, migrate_model(archive.get_section(name)))
    return result


def migrate_checkpoint(archive: ArrayArchive, betas: Sequence[float]) -> ArrayArchive:
    check_format_version(archive.metadata["format"], FORMAT_VERSION, "The checkpoint")
    metadata = archive.metadata
    if metadata["format"] < 5:
        metadata = _rename_keys(metadata, {"refitted": "refit_epoch_count"})
        metadata["best"] = metadata["best"] and _migrate_calibration(metadata["best"], betas)
    return ArrayArchive(archive.arrays, metadata | {"format": FORMAT_VERSION})


def _migrate_calibration(calibration: Json, betas: Sequence[float]) -> Json:
    thresholds = dict(calibration["alpha"])
    default_threshold = thresholds.pop("")
    return {
        "blend": {
            task: _rename_keys(calibration[task], _FEATURE_NAMES)
            for task in ("wsd", "new_sense", "hypernym")
        },
        "thesis": {
            "lemma_thresholds": thresholds,
            "default_threshold": default_threshold,
            "beta": {f"beta_{beta:g}": beta for beta in betas}.get(calibration["ranking"]),
        },
        "geometry": None,
        "probabilities": None,
    }


def _rename_keys(mapping: Json, new_names: dict[str, str]) -> Json:
    return {new_names.get(key, key): value for key, value in mapping.items()}
