"""Exporting a trial's model, which is trained again if it is no longer stored."""

from dataclasses import replace
from pathlib import Path

from core.config.applicability import list_unused_settings
from core.config.component_loader import load_component_class
from core.config.components import FILE_KEYS
from core.data.build import load_dataset
from core.encoding.pretrained import fetch_encoder_files
from core.inference.model_directory import check_encoder, write_model_directory
from core.migrations import FULL_MODEL_SECTION
from core.utils.archive import ArrayArchive
from core.utils.console import stderr
from core.utils.errors import InputError, RunError
from study.search import ranking
from study.spaces.data_variants import DataVariant
from study.spaces.space import Space
from study.spaces.space_writer import format_space
from study.storage import checkpoints
from study.storage.repository import StudyRepository
from study.storage.trial import Trial


def select_trial(repository: StudyRepository, number: int | None) -> Trial:
    """Return the winner if `number` is None."""
    trials = repository.list_trials()
    if number is None:
        if winner := ranking.find_winner(trials):
            return winner.trial
        raise RunError(f"The study {repository.name} has no complete, feasible trial.")
    if not 0 <= number < len(trials) or trials[number].state != "complete":
        raise InputError(
            f"--trial {number}: {repository.name} has no complete trial of that number."
        )
    return trials[number]


def load_result(repository: StudyRepository, trial: Trial) -> ArrayArchive:
    """Raise InputError if the trial's geometry is not trusted."""
    if trial.settings.geometry_file:
        load_component_class(trial.settings.geometry_file)
    return checkpoints.read_result(repository, trial) or _retrain_trial(repository, trial)


def load_full_model(
    repository: StudyRepository, trial: Trial, result: ArrayArchive
) -> ArrayArchive | None:
    """Return the full model, or None if no split is omitted or the data cannot be read."""
    if FULL_MODEL_SECTION in result.metadata:
        return result.get_section(FULL_MODEL_SECTION)

    from core.training.full_model import build_full_model, list_omitted_splits

    if not list_omitted_splits(trial.settings):
        return None
    try:
        variant, _ = _load_trial_data(repository, trial)
    except (RunError, OSError) as error:
        stderr.print(f"The model lacks the senses that were held out for dev and test. {error}")
        return None
    tested_model = result.get_section("model")
    check_encoder(variant.encoder_files, trial.settings.encoder, tested_model)
    return build_full_model(trial.settings, tested_model, variant.encoder_files)


def export_trial(
    repository: StudyRepository,
    trial: Trial,
    result: ArrayArchive,
    full_model: ArrayArchive | None,
    directory: Path,
    copy_encoder: bool = True,
) -> None:
    """Write `full_model`, or without one the tested model in `result`."""
    model = full_model or result.get_section("model")
    # The study has the files' current paths, which may have changed since the trial ran.
    model.metadata["settings"] = trial.settings.to_json()
    model.metadata["encoder_revision"] = repository.encoder_revisions.get(trial.settings.encoder)
    extra_files = {"space.yaml": format_space(_build_trial_space(repository, trial))}
    write_model_directory(directory, model, result.metadata["keys"], extra_files, copy_encoder)


def _load_trial_data(repository: StudyRepository, trial: Trial) -> tuple[DataVariant, bool]:
    """Also return whether it is known to be the data that the trial ran on."""
    settings = trial.settings
    files = fetch_encoder_files(
        settings.encoder, repository.encoder_revisions.get(settings.encoder)
    )
    variant = DataVariant(settings, {trial.dev_fold: load_dataset(settings)}, files)
    fingerprint = variant.get_fingerprint(trial.dev_fold, settings.uses_documents)
    is_same = fingerprint == repository.get_fingerprint(trial)
    if not is_same and not trial.may_have_other_reading:
        raise RunError(f"The data or encoder of trial {trial.number} has changed since it ran.")
    if not is_same:
        stderr.print(
            f"The data of trial {trial.number} has changed, or an earlier release read it "
            "differently. The model uses it as it is read now."
        )
    return variant, is_same


def _retrain_trial(repository: StudyRepository, trial: Trial) -> ArrayArchive:
    import torch

    from core.training.trainer import Trainer
    from core.utils.hardware import get_default_device

    stderr.print(f"Training trial {trial.number} again to rebuild its model")
    variant, is_same_data = _load_trial_data(repository, trial)
    inputs = variant.inputs[trial.dev_fold]
    hardware = trial.hardware
    device = torch.device("cpu") if hardware and hardware.device == "cpu" else get_default_device()
    if hardware and hardware.device != device.type:
        stderr.print(f"It ran on {hardware.device}, but this process can use only {device.type}.")
    # Earlier releases stored one thread count for the study.
    torch.set_num_threads(
        hardware.thread_count if hardware else repository.attributes.get("threads", 1)
    )
    archive = Trainer(trial.settings, inputs, device=device).run_to_completion().to_archive()
    if trial.has_obsolete_episodes:
        stderr.print(
            "An earlier release sampled this trial's episodes differently, so the rebuilt model "
            "has its settings but not its scores."
        )
    elif not checkpoints.has_trial_metrics(archive, trial):
        stderr.print(
            "The rebuilt model's test metrics differ from the trial's, so the study does not "
            "store it. Other hardware or another release can cause that."
        )
    elif is_same_data:
        checkpoints.write_result(repository, trial, archive)
    return archive


def _build_trial_space(repository: StudyRepository, trial: Trial) -> Space:
    """Return the space whose only trial is this one."""
    values = {k: v for k, v in trial.settings.to_json().items() if k not in FILE_KEYS}
    unused = list_unused_settings(values, [trial.settings])
    return replace(
        repository.space,
        description=f"Trial {trial.number} of the study {repository.name}.",
        trials=1,
        time_limit=None,
        fixed={name: value for name, value in values.items() if name not in unused},
        search={},
        start=[],
        factors=[],
        seed_count=1,
        replicate=None,
        unusable_folds=[],
    )
