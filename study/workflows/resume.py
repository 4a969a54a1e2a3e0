"""Opening a study for a launch: new, resumed, or initialised from another study."""

import itertools
from dataclasses import replace
from typing import Any

from core.migrations import OBSOLETE_EPISODE_REASON
from core.utils.cli import format_command
from core.utils.console import stderr
from core.utils.errors import InputError
from core.utils.hashing import hash_values
from study.search.scheduler import has_remaining_trials
from study.spaces.space import DEFAULT_SAMPLER, Params, Space
from study.storage import checkpoints
from study.storage.repository import StudyRepository
from study.storage.store import Store
from study.storage.trial import Trial


class StudyChangedError(InputError):
    """The stored study cannot be resumed, but another can start from it."""

    def add_command(self, store: Store, name: str, *options: object) -> InputError:
        """Return it with the launch that continues the study `name`, given its other `options`."""
        names = store.list_studies()
        new_name = next(n for i in itertools.count(2) if (n := f"{name[:90]}_{i}") not in names)
        # Of two occurrences of an option, the last applies.
        command = format_command("study.launch", *options, "--name", new_name, "--from", name)
        return InputError(
            f"{self}\nTo continue under a new name, with those of its results that still apply:\n"
            f"  {command}"
        )


def get_stored_defaults(store: Store, name: str, source_name: str | None) -> dict[str, Any] | None:
    """Return the defaults of the study `name` if it exists, else those of `source_name`."""
    source = StudyRepository(store, source_name) if source_name else None
    repository = StudyRepository(store, name) if name in store.list_studies() else source
    return repository.space.defaults if repository else None


def get_sampler(store: Store, name: str) -> str:
    """Return the sampler of a space that names none. A stored study keeps its own."""
    is_stored = name in store.list_studies()
    return StudyRepository(store, name).space.sampler if is_stored else DEFAULT_SAMPLER


def is_space_stored(store: Store, name: str, source_name: str | None, space: Space) -> bool:
    """Return whether the launch continues a stored study's space, which is accepted as it is."""
    stored_names = {name, source_name} & set(store.list_studies())
    spaces = (StudyRepository(store, str(stored)).space for stored in stored_names)
    return any(
        other.start == space.start and not replace(space, sampler=other.sampler).list_changes(other)
        for other in spaces
    )


def inherit_stored_options(store: Store, name: str, space: Space, is_bundled: bool) -> Space:
    """Keep what `study.replicate` has set, and the design from before a bundled space had one."""
    if name not in store.list_studies():
        return space
    stored = StudyRepository(store, name).space
    space = replace(space, is_modeled=stored.is_modeled)
    if is_bundled and space.factors and not stored.factors:
        options = {key: getattr(stored, key) for key in ("factors", "trials", "replicate")}
        if not (earlier := replace(space, **options)).list_changes(stored):
            stderr.print(
                f"The study {name} began before its bundled space had factors, so it resumes "
                "under its stored space. To measure their effects, add --name NEW."
            )
            return earlier
    return replace(space, replicate=space.replicate or stored.replicate)


def find_resumable_study(store: Store, name: str, space: Space) -> StudyRepository | None:
    """Return None for a new study. Raise InputError if the stored one has another space."""
    if name not in store.list_studies():
        return None
    repository = StudyRepository(store, name)
    _check_no_changes(name, space.list_changes(repository.space))
    trials = [trial for trial in repository.list_trials() if trial.predates_cross_fitting]
    redefined = {metric for t in trials for metric in t.list_redefined_metrics(space.objective)}
    _check_no_changes(
        name,
        [
            f"{metric}: an earlier release computed it without cross-fitting, or by the thesis's "
            "Wu-Palmer formula, so its trials cannot be ranked with new ones"
            for metric in sorted(redefined)
        ],
    )
    check_episodes_are_current(repository, space)
    return repository


def check_episodes_are_current(repository: StudyRepository, space: Space) -> None:
    """A study with obsolete episodes may be launched only if that adds no run to it."""
    is_obsolete = any(trial.has_obsolete_episodes for trial in repository.list_trials())
    if is_obsolete and has_remaining_trials(repository, space):
        reason = f"{OBSOLETE_EPISODE_REASON}, so they cannot be ranked with new ones"
        _check_no_changes(repository.name, [reason])


def open_study(
    store: Store, name: str, space: Space, fingerprints: dict[str, str], checkpoint_root: str | None
) -> StudyRepository:
    """The caller must hold the study's lock."""
    repository = find_resumable_study(store, name, space)
    if repository is None:
        return StudyRepository.create_study(store, name, space, fingerprints, checkpoint_root)
    cause = "the content of its data files or encoder has changed"
    if any(trial.may_have_other_reading for trial in repository.list_trials()):
        cause += ", or this release reads them differently, as its changelog describes"
    stored = repository.attributes["fingerprints"]
    changes = [
        cause + (f" ({key.strip()})" if key else "")
        for key, fingerprint in fingerprints.items()
        if stored.get(key, fingerprint) != fingerprint
    ]
    _check_no_changes(name, changes)
    repository.set_attribute("fingerprints", stored | fingerprints)  # Replicates may add folds.
    repository.set_space(space)
    if checkpoint_root and checkpoint_root != repository.attributes["checkpoints"]:
        checkpoints.move_checkpoints(repository, checkpoint_root)
    return repository


def _check_no_changes(name: str, changes: list[str]) -> None:
    if changes:
        raise StudyChangedError("\n  ".join([f"The study {name} cannot be resumed:", *changes]))


def _find_run_params(space: Space, trial: Trial) -> Params | None:
    """Return the params that make `trial` a run of `space`, if it is one.

    A design derives seeds from the space's own, so that one is compared instead of the trial's.
    """
    seed, is_replicate = trial.settings.seed, trial.phase == "replicate"
    if is_replicate and (not space.replicate or seed in space.seeds):
        return None
    if (
        seed not in space.seeds
        and trial.space.seeds[0] not in space.seeds
        and trial.depends_on_block
    ):
        return None
    fold = trial.dev_fold if trial.dev_fold in space.dev_folds else 0
    own_block = {"seed": space.seeds[0]} | ({"dev_fold": 0} if fold else {})
    if (params := space.find_params(trial.settings.model_copy(update=own_block))) is None:
        return None
    return space.add_block(space.normalize_configuration(params), seed, fold)


def copy_compatible_trials(repository: StudyRepository, source: StudyRepository) -> None:
    """Copy the source's finished trials that are configurations of this space on the same data."""
    space, fingerprints = repository.space, repository.attributes["fingerprints"]
    existing = {trial.run_key for trial in repository.list_trials()}
    finished = [trial for trial in source.list_trials() if trial.state in ("complete", "pruned")]
    compatible_count = 0
    for trial in finished:
        params = _find_run_params(space, trial)
        if params is None or not set(space.objective) <= set(trial.metrics):
            continue
        if trial.list_redefined_metrics(space.objective) or trial.has_obsolete_episodes:
            continue
        if fingerprints.get(space.get_fingerprint_key(params)) != source.get_fingerprint(trial):
            continue
        compatible_count += 1
        if hash_values(params) not in existing:
            existing.add(hash_values(params))
            copy = repository.copy_trial(params, trial, source.name)
            if result := checkpoints.read_result(source, trial):
                checkpoints.write_result(repository, copy, result)
    stderr.print(
        f"{compatible_count} of {source.name}'s {len(finished)} finished trials fit this space"
    )
