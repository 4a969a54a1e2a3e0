"""Which run starts next. The phases are start, tuning, factorial, search and replicate.

A phase waits for the results that it depends on. Every decision depends only on what is stored, so
a resumed study makes the same ones.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from core.utils.hashing import hash_values
from study.search import ranking, tuning
from study.search.design import Design, count_cells, extend_design
from study.search.race import Replicates, count_replicates, plan_replicates
from study.search.sampling import sample_configuration
from study.spaces.space import Params, Replication, Space
from study.storage.repository import StudyRepository
from study.storage.trial import Phase, Trial


class Proposal(NamedTuple):
    params: Params
    phase: Phase
    is_race: bool = False


def index_runs(trials: Sequence[Trial]) -> dict[str, Trial]:
    """Return trials by the hash of their params. A pruned trial does not stand for a full run."""
    return {trial.run_key: trial for trial in trials if trial.state != "pruned"}


def plan_design(design: Design, space: Space, trials: Sequence[Trial]) -> Design:
    """Return `design` extended to the budget that the start points and the search leave."""
    searched_count = sum(trial.phase == "search" for trial in trials)
    return extend_design(design, space, len(space.start) * len(space.seeds) + searched_count)


class TrialPlanner:
    def __init__(self, repository: StudyRepository, space: Space, trials: Sequence[Trial]) -> None:
        self.repository, self.space = repository, space
        self._seeded_runs: dict[str, dict[str, Proposal]] = {}
        self._is_search_exhausted = False
        self._set_design(plan_design(self._load_design(), self.space, trials))

    def save_design(self) -> None:
        if self.design != self._load_design():
            self.repository.set_attribute("design", self.design.to_json())

    def _load_design(self) -> Design:
        return Design.from_json(self.repository.attributes.get("design"))

    def count_unstarted_runs(self, trials: Sequence[Trial]) -> int:
        """It is an upper bound until the last phase begins."""
        planned_count = len(self._list_planned_runs(trials))
        if self.design.awaits_tuning:
            planned_count += count_cells(self.design.factorial) * len(self.space.seeds)
        budget = self._count_remaining_budget(trials)
        run_count = min(planned_count, budget)
        configuration_count = self._count_searchable_configurations(trials, budget - run_count)
        run_count += configuration_count * len(self.space.seeds)
        if not (replication := self.space.replicate):
            return run_count
        if run_count or any(t.state == "running" and t.phase != "replicate" for t in trials):
            return run_count + count_replicates(self.space, replication)
        return self._plan_replicates(replication, trials).unstarted_count

    def propose_trial(self, trials: Sequence[Trial]) -> Proposal | None:
        """Return None if the study is finished, or the next run waits for running ones."""
        running = {trial.phase for trial in trials if trial.state == "running"}
        if budget := self._count_remaining_budget(trials):
            if planned := self._list_planned_runs(trials):
                return planned[0]
            if self.design.awaits_tuning:
                return self.propose_trial(trials) if self._finish_tuning(trials) else None
            if self._count_searchable_configurations(trials, budget):
                if "factorial" in running:
                    return None
                if (params := sample_configuration(self.space, trials)) is not None:
                    return Proposal(self.space.list_seeded_runs(params)[0], "search")
                self._is_search_exhausted = True
        if running - {"replicate"} or not self.space.replicate:
            return None
        runs, is_race, _ = self._plan_replicates(self.space.replicate, trials)
        return Proposal(runs[0], "replicate", is_race) if runs else None

    def _set_design(self, design: Design) -> None:
        space, self.design = self.space, design
        start_points = map(space.fill_params, space.start)
        runs_by_phase: dict[Phase, list[Params]] = {
            "start": [params for point in start_points for params in space.list_seeded_runs(point)],
            "tuning": [params for _, params in design.list_tuning_runs(space)],
            "factorial": [p for block in design.list_factorial_runs(space) for p in block],
        }
        self._planned_runs: dict[str, Proposal] = {}
        for phase, runs in runs_by_phase.items():
            for params in runs:
                self._planned_runs.setdefault(hash_values(params), Proposal(params, phase))

    def _finish_tuning(self, trials: Sequence[Trial]) -> bool:
        """Select the candidates and return True, unless a tuning run has not ended."""
        trials_by_key, planned = index_runs(trials), self.design.list_tuning_runs(self.space)
        runs = [(candidate, trials_by_key[hash_values(params)]) for candidate, params in planned]
        if any(trial.state == "running" for _, trial in runs):
            return False
        self._set_design(replace(self.design, selected=tuning.select_candidates(self.space, runs)))
        self.save_design()
        return True

    def _list_planned_runs(self, trials: Sequence[Trial]) -> list[Proposal]:
        """Return the design's unstarted runs, then other configurations' missing seeds."""
        runs = index_runs(trials)
        proposals = [proposal for key, proposal in self._planned_runs.items() if key not in runs]
        if len(self.space.seeds) == 1 or self.design.awaits_tuning:
            return proposals
        siblings: dict[str, Proposal] = {}
        for trial in ranking.rank_trials(list(runs.values())):
            if trial.phase in ("search", "inherited") and trial.settings.seed in self.space.seeds:
                if (key := trial.configuration_key) not in self._seeded_runs:
                    seeded_runs = self.space.list_seeded_runs(trial.configuration)
                    self._seeded_runs[key] = {
                        hash_values(p): Proposal(p, "search") for p in seeded_runs
                    }
                siblings |= self._seeded_runs[key]
        known_keys = runs.keys() | self._planned_runs.keys()
        return proposals + [p for key, p in siblings.items() if key not in known_keys]

    def _count_remaining_budget(self, trials: Sequence[Trial]) -> int:
        return max(0, self.space.trials - sum(trial.counts_against_budget for trial in trials))

    def _count_searchable_configurations(self, trials: Sequence[Trial], budget: int) -> int:
        """Return how many more configurations the search can try with `budget` runs."""
        limit = 0 if self._is_search_exhausted else budget // len(self.space.seeds)
        if self.space.grid is None:
            return limit
        tried = {trial.configuration_key for trial in trials}
        tried |= {
            hash_values(self.space.normalize_configuration(proposal.params))
            for proposal in self._list_planned_runs(trials)
        }
        return max(0, min(limit, len(self.space.grid) - len(tried)))

    def _plan_replicates(self, replication: Replication, trials: Sequence[Trial]) -> Replicates:
        return plan_replicates(self.space, replication, trials, index_runs(trials))
