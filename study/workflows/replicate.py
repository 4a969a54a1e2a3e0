"""Adding replicates to a stored study, whose space may not have asked for any."""

from dataclasses import replace

from core.utils.errors import RunError
from study.execution.placement import Placement
from study.search import ranking
from study.spaces.experiment import parse_replication
from study.storage.repository import StudyRepository
from study.workflows.run import run_space


def replicate_study(
    repository: StudyRepository, top_count: int, seed_count: int, placement: Placement
) -> StudyRepository:
    """No other trial starts, and the study's time limit does not apply."""
    if not ranking.find_winner(repository.list_trials()):
        raise RunError(f"The study {repository.name} has no complete, feasible trial.")
    replication = parse_replication({"top_k": top_count, "seed_count": seed_count})
    space = replace(repository.space, replicate=replication)
    return run_space(repository.store, repository.name, space, placement, is_replicating_only=True)
