"""How much of a study is done. Until all is, every output says so first."""

from collections.abc import Sequence
from dataclasses import dataclass

from study.search.planner import TrialPlanner
from study.storage.repository import StudyRepository
from study.storage.trial import Trial


@dataclass(frozen=True)
class Progress:
    finished_count: int
    planned_count: int
    """An upper bound until the last phase begins. A time limit does not lower it."""

    @property
    def is_provisional(self) -> bool:
        return self.finished_count < self.planned_count

    @property
    def label(self) -> str:
        """For a table or a figure. It is empty once the study is finished, and so is `note`."""
        text = f"Provisional: {self.finished_count} of {self.planned_count} runs"
        return text * self.is_provisional

    @property
    def note(self) -> str:
        return self.label and f"{self.label} are done, so these results may change."


def get_progress(repository: StudyRepository, trials: Sequence[Trial]) -> Progress:
    unstarted_count = TrialPlanner(repository, repository.space, trials).count_unstarted_runs(
        trials
    )
    return Progress(sum(t.state != "running" for t in trials), len(trials) + unstarted_count)
