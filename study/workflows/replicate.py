"""Adding replicates to a stored study, whose space may not have asked for any."""

from dataclasses import replace
from pathlib import Path

from core.config.component_loader import load_component_class
from core.utils.errors import RunError
from core.utils.files import write_atomically
from study.execution.placement import Placement
from study.search import ranking
from study.search.scheduler import restrict_to_replicates
from study.spaces.experiment import parse_replication
from study.spaces.space import Space
from study.spaces.space_writer import format_space_files
from study.storage.repository import StudyRepository
from study.workflows.resume import StudyChangedError, check_episodes_are_current
from study.workflows.run import run_space


def replicate_study(
    repository: StudyRepository, top_count: int, seed_count: int, placement: Placement
) -> StudyRepository:
    """No other trial starts, and the study's time limit does not apply."""
    if not ranking.find_winner(repository.list_trials()):
        raise RunError(f"The study {repository.name} has no complete, feasible trial.")
    replication = parse_replication({"top_k": top_count, "seed_count": seed_count})
    space = replace(repository.space, replicate=replication)
    store, name = repository.store, repository.name
    try:
        check_episodes_are_current(
            repository, restrict_to_replicates(space, repository.list_trials())
        )
        return run_space(store, name, space, placement, is_replicating_only=True)
    except StudyChangedError as error:
        raise error.add_command(
            store, name, "--space", _write_space(repository, space), "--store", store.path
        ) from None


def _write_space(repository: StudyRepository, space: Space) -> Path:
    for file in space.user_files:
        load_component_class(file)  # A launch trusts the files that its space names.
    directory = repository.store.path / "spaces" / repository.name
    for name, text in format_space_files(space).items():
        write_atomically(directory / name, text.encode())
    return directory / "space.yaml"
