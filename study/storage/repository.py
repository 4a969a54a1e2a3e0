"""A study in Optuna's database: the single source of truth, which MLflow and reports mirror."""

import json
import time
import uuid
from dataclasses import asdict
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import TrialState

from core.config.component_loader import trust_component
from core.config.registry import list_feature_flags
from core.encoding.pretrained import EncoderFiles
from core.evaluation.metric import Metrics
from core.evaluation.registry import get_metric
from core.migrations import FORMAT_VERSION, migrate_study
from core.utils.errors import InputError, suggest_name
from study.spaces.dimension import Dimension
from study.spaces.space import (
    BLOCK_SETTINGS,
    Params,
    Space,
    format_variant_suffix,
    get_variant_name,
)
from study.storage.store import Store
from study.storage.trial import Epoch, Hardware, Outcome, Phase, Trial

OPTUNA_STATES = {
    "complete": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "failed": TrialState.FAIL,
}


def to_distribution(dimension: Dimension) -> BaseDistribution:
    if dimension.values is not None:
        return CategoricalDistribution(dimension.values)
    if dimension.is_integer:
        low, high, step = int(dimension.low), int(dimension.high), int(dimension.step or 1)
        return IntDistribution(low, high, dimension.log, step)
    return FloatDistribution(dimension.low, dimension.high, dimension.log, dimension.step)


class StudyRepository:
    def __init__(self, store: Store, name: str, trust_code: bool = False) -> None:
        """`trust_code` lets this process execute the study's component files."""
        names = store.list_studies()
        if name not in names:
            listing = f"It has {', '.join(names)}." if names else "It has no studies."
            raise InputError(
                f"There is no study {name} in {store.path}.{suggest_name(name, names)} {listing}"
            )
        self.store, self.name = store, name
        self.optuna_study = self.load_optuna_study()
        self.attributes = migrate_study(self.optuna_study.user_attrs, name)
        self.space = Space.from_json(self.attributes["space"])
        for file in self.space.user_files if trust_code else ():
            trust_component(file)
        self._study_id = store.storage.get_study_id_from_name(name)
        self._finished_trials: dict[int, Trial] = {}

    @staticmethod
    def create_study(
        store: Store,
        name: str,
        space: Space,
        fingerprints: dict[str, str],
        checkpoint_root: str | None = None,
    ) -> "StudyRepository":
        try:
            incomplete_study = optuna.load_study(study_name=name, storage=store.storage)
            if incomplete_study.get_trials(deepcopy=False):
                raise InputError(f"Another program's Optuna study is called {name}. Use --name.")
            optuna.delete_study(study_name=name, storage=store.storage)
        except KeyError:
            pass
        directions = [get_metric(metric).direction for metric in space.objective]
        study = optuna.create_study(study_name=name, storage=store.storage, directions=directions)
        attributes = {
            "format": FORMAT_VERSION,
            "uid": uuid.uuid4().hex[:12],
            "created": time.time(),
            "enabled_flags": [flag.name for flag in list_feature_flags() if space.fixed[flag.name]],
            "fingerprints": fingerprints,
            "checkpoints": checkpoint_root,
            "space": space.to_json(),  # Last, because a study exists once it has a space.
        }
        for key, value in attributes.items():
            study.set_user_attr(key, value)
        return StudyRepository(store, name)

    def load_optuna_study(self) -> optuna.Study:
        return optuna.load_study(study_name=self.name, storage=self.store.storage)

    @property
    def report_path(self) -> Path:
        return self.store.path / "reports" / f"{self.name}.html"

    @property
    def baselines(self) -> dict[str, Metrics]:
        """Empty until the first launch ends."""
        return self.attributes["baselines"]

    def get_baselines(self, trial: Trial) -> dict[str, Metrics]:
        """Return those on the trial's data and encoder."""
        suffix = format_variant_suffix(get_variant_name(trial.params))
        baselines = self.baselines.items()
        return {name.removesuffix(suffix): v for name, v in baselines if name.endswith(suffix)}

    def set_baselines(self, baselines: dict[str, Metrics], key: str) -> None:
        """`key` identifies the settings that they were computed with."""
        self.set_attribute("baselines_time", time.time())
        self.set_attribute("baselines", baselines)
        self.set_attribute("baselines_key", key)

    @property
    def encoder_revisions(self) -> dict[str, str]:
        """The commit of each encoder from the hub. An earlier release did not record them."""
        return self.attributes.get("encoder_revisions", {})

    def record_encoders(self, files: dict[str, EncoderFiles]) -> None:
        revisions = {name: f.revision for name, f in files.items() if f.revision}
        self.set_attribute("encoder_revisions", revisions)

    def get_fingerprint(self, trial: Trial) -> str:
        """Of the data and the encoder that the trial ran on."""
        return self.attributes["fingerprints"][self.space.get_fingerprint_key(trial.params)]

    def set_attribute(self, key: str, value: Any) -> None:
        self.optuna_study.set_user_attr(key, value)
        self.attributes[key] = value

    def set_space(self, space: Space) -> None:
        self.set_attribute("format", FORMAT_VERSION)  # First, so that earlier releases refuse it.
        self.set_attribute("space", space.to_json())
        self.space, self._finished_trials = space, {}

    def list_trials(self) -> list[Trial]:
        trials = []
        for stored in self.optuna_study.get_trials(deepcopy=False):
            trial = self._finished_trials.get(stored.number) or Trial(stored, self.space)
            if stored.state.is_finished():
                self._finished_trials[stored.number] = trial
            trials.append(trial)
        return trials

    def add_trial(self, params: Params, phase: Phase, is_race: bool = False) -> Trial:
        attributes = {"format": FORMAT_VERSION, "phase": phase, "is_race": is_race}
        return self._insert_trial(params, attributes, {})

    def copy_trial(self, params: Params, original: Trial, source_study: str) -> Trial:
        phase = "replicate" if original.phase == "replicate" else "inherited"
        attributes = original.optuna_trial.user_attrs | {"origin": source_study, "phase": phase}
        intermediate_values = original.optuna_trial.intermediate_values
        return self.set_optuna_state(self._insert_trial(params, attributes, intermediate_values))

    def set_hardware(self, trial: Trial, hardware: Hardware) -> Trial:
        trial_id = self._get_trial_id(trial)
        self.store.storage.set_trial_user_attr(trial_id, "hardware", asdict(hardware))
        return self._read_trial(trial_id)

    def add_epoch(self, trial: Trial, epoch: Epoch, pruning_value: float | None) -> Trial:
        storage, trial_id = self.store.storage, self._get_trial_id(trial)
        epochs = [*trial.epochs, epoch]
        if pruning_value is not None:
            storage.set_trial_intermediate_value(trial_id, len(epochs), pruning_value)
        # Stored as a string, so that listing a thousand trials does not parse all their epochs.
        storage.set_trial_user_attr(trial_id, "epochs", json.dumps([vars(e) for e in epochs]))
        return self._read_trial(trial_id)

    def finish_trial(self, trial: Trial, outcome: Outcome) -> Trial:
        """Writing the outcome is the commit point: `set_optuna_state` can be redone from it."""
        trial_id = self._get_trial_id(trial)
        self.store.storage.set_trial_user_attr(trial_id, "outcome", asdict(outcome))
        return self.set_optuna_state(self._read_trial(trial_id))

    def set_optuna_state(self, trial: Trial) -> Trial:
        """Give Optuna the constraint, the objective values and the state of the trial's outcome."""
        trial_id, values = self._get_trial_id(trial), None
        if not trial.optuna_trial.constraints:  # Optuna treats a trial without one as feasible.
            violation = trial.constraint_violation if trial.metrics else 1.0
            optuna.Trial(self.optuna_study, trial_id).set_constraint("false_containment", violation)
        if trial.state == "complete":
            values = [trial.metrics[metric] for metric in self.space.objective]
        self.store.storage.set_trial_state_values(trial_id, OPTUNA_STATES[trial.state], values)
        return self._read_trial(trial_id)

    def _insert_trial(
        self, params: Params, attributes: dict[str, Any], intermediate_values: dict[int, float]
    ) -> Trial:
        """Use one transaction, so that a crash cannot leave a trial without its parameters.

        The seed and the fold are not Optuna's parameters, so that no sampler optimises them.
        """
        params = dict(params)
        attributes = attributes | {name: params.pop(name, None) for name in BLOCK_SETTINGS}
        template = optuna.trial.create_trial(
            state=TrialState.RUNNING,
            params=params,
            distributions={name: to_distribution(self.space.search[name]) for name in params},
            user_attrs=attributes,
            intermediate_values=intermediate_values,
        )
        return self._read_trial(self.store.storage.create_new_trial(self._study_id, template))

    def _get_trial_id(self, trial: Trial) -> int:
        storage = self.store.storage
        return storage.get_trial_id_from_study_id_trial_number(self._study_id, trial.number)

    def _read_trial(self, trial_id: int) -> Trial:
        return Trial(self.store.storage.get_trial(trial_id), self.space)
