"""What the search achieved: the winner against the defaults, the finalists, and higher scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from core.evaluation.registry import get_sign
from core.utils.hashing import hash_values
from study.analysis.level_comparison import compute_grouped_margin
from study.search import ranking
from study.search.estimates import Estimates
from study.search.result import ConfigurationResult, list_block_keys
from study.storage.trial import Trial

MIN_SCORE_DIFFERENCE = 1e-9


@dataclass(frozen=True)
class Gain:
    metric: str
    difference: float
    """Positive if the winner is better, whatever the metric's direction."""
    ci_low: float | None
    ci_high: float | None
    block_count: int


class SearchOutcome:
    def __init__(self, trials: Sequence[Trial], winner: ConfigurationResult) -> None:
        self.trials, self.winner, self.space = trials, winner, winner.trial.space
        self.objective = self.space.objective[0]
        self._sign, defaults = get_sign(self.objective), self.space.default_configuration
        self.default_runs = [
            trial
            for trial in trials
            if defaults is not None and trial.configuration_key == hash_values(defaults)
        ]

    @property
    def is_default_winner(self) -> bool:
        return self.winner.trial.configuration == self.space.default_configuration

    @cached_property
    def gain_over_defaults(self) -> Gain | None:
        """It is paired over the scoring blocks on which both are feasible."""
        if not (self.space.is_modeled and self.winner.is_replicated):
            return None
        if self.is_default_winner:
            return Gain(self.objective, 0.0, 0.0, 0.0, len(self.winner.runs))
        if (defaults := self.space.default_configuration) is None:
            return None
        runs = {trial.run_key: trial for trial in self.trials if trial.status == "complete"}
        scoring_runs, differences = [], []
        for block, trial in {(t.settings.seed, t.dev_fold): t for t in self._scoring_runs}.items():
            # A model that depends on no seed or fold has one run for all blocks.
            first, second = (
                runs.get(hash_values(self.space.add_block(configuration, *block)))
                for configuration in (self.winner.trial.configuration, defaults)
            )
            if first and second:
                scoring_runs.append(trial)
                differences.append(first.metrics[self.objective] - second.metrics[self.objective])
        if not differences:
            return None
        keys = list_block_keys(scoring_runs, by_fold=len(self.winner.dev_folds) > 1)
        mean, margin = self._sign * fmean(differences), compute_grouped_margin(keys, differences)
        low, high = (None, None) if margin is None else (mean - margin, mean + margin)
        return Gain(self.objective, mean, low, high, len(differences))

    @cached_property
    def best_probabilities(self) -> dict[str, float]:
        """By the key of each finalist that was feasible in all its replicates, from all runs."""
        trials = ranking.omit_infeasible_race_blocks(self.trials)
        replicates = [t for t in trials if t.phase == "replicate" and t.state != "running"]
        rejected_keys = {t.configuration_key for t in replicates if t.status != "complete"}
        finalists = {
            trial.configuration_key: trial.configuration
            for trial in (self.winner.trial, *replicates)
            if trial.configuration_key not in rejected_keys
        }
        estimates = Estimates(self.trials)
        if not (self.winner.is_replicated and finalists and estimates.has_model):
            return {}
        probabilities = estimates.compute_best_probabilities([*finalists.values()])
        return dict(zip(finalists, probabilities, strict=True))

    @property
    def best_probability(self) -> float | None:
        return self.best_probabilities.get(self.winner.trial.configuration_key)

    def describe_gain(self) -> str:
        if not (self.space.is_modeled and self.winner.is_replicated) or self.space.grid == [{}]:
            return ""
        sentences = [self._describe_defaults()]
        if (count := len(self.best_probabilities)) > 1 and self.best_probability is not None:
            sentences.append(
                f"The probability that the winner is the best of the {count} feasible finalists is "
                f"{self.best_probability:.0%}."
            )
        return " ".join(filter(None, sentences))

    def _describe_defaults(self) -> str:
        if self.space.default_configuration is None:
            return "The space does not contain the defaults, so no gain over them was measured."
        if self.is_default_winner:
            return "The winner is the defaults, so the search gained nothing."
        runs = [t for t in self.default_runs if t.is_scoring_run and t.state != "running"]
        rejected_count = sum(trial.status != "complete" for trial in runs)
        rejection = f"The defaults were infeasible or failed on {rejected_count} of {len(runs)} "
        rejection = f"{rejection}fresh seeds." * bool(rejected_count)
        if not (gain := self.gain_over_defaults):
            return rejection
        text = f"The winner's gain over the defaults is {gain.difference:+.3f}"
        if gain.ci_low is None or gain.ci_high is None:
            return f"{text}, but the runs give no interval. {rejection}".strip()
        verdict = "the search gained nothing measurable"
        if gain.ci_low > 0:
            verdict = "the search found better settings"
        elif gain.ci_high < 0:
            verdict = "the search gained nothing: keep the defaults"
        return (
            f"{text} (paired 95% interval {gain.ci_low:+.3f} to {gain.ci_high:+.3f}, on "
            f"{gain.block_count} fresh seeds), so {verdict}. {rejection}"
        ).strip()

    def describe_top_run(self) -> str:
        """Explain the feasible run with the best score, if it outscores the winner."""
        feasible_runs = (t for t in ranking.rank_trials(self.trials) if t.status == "complete")
        trial = next((t for t in feasible_runs if self.explain_rank(t)), None)
        if trial is None:
            return ""
        score = trial.metrics[self.objective]
        return f"Trial #{trial.number} scored {score:.3f}, but {self.explain_rank(trial)}."

    def explain_rank(self, trial: Trial) -> str:
        """Return a clause for a finished run that outscores the winner, and else nothing."""
        winner, score = self.winner, trial.metrics.get(self.objective)
        if score is None or trial.state == "running" or trial.number in self._winning_numbers:
            return ""
        if self._sign * (score - winner.metrics[self.objective]) < MIN_SCORE_DIFFERENCE:
            return ""
        if trial.configuration_key == winner.trial.configuration_key:
            return "it helped to select the winner, so the winner's score omits it"
        if not trial.is_feasible:
            return "it is infeasible"
        if trial.state == "pruned":
            return "it was pruned"
        if trial.configuration_key in self._rejected_keys:
            return "its configuration was infeasible or failed in another run"
        if self._selection_estimates.has_model:
            configurations = [trial.configuration, winner.trial.configuration]
            own, best = self._selection_estimates.estimate_objectives(configurations)[:, 0]
            if own <= best:
                return (
                    "one run is noisy, and some seeds and folds are easier: from all the runs that "
                    "selected the winner, its configuration is estimated at "
                    f"{self._sign * own:.3f} and the winner's at {self._sign * best:.3f}"
                )
        if any(run.configuration_key == trial.configuration_key for run in self._scoring_runs):
            return "its configuration has no better mean on fresh seeds"
        if winner.is_replicated:
            return "its configuration has not been scored on fresh seeds"
        return "its configuration has no better mean over all the seeds"

    @cached_property
    def _scoring_runs(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.is_scoring_run]

    @cached_property
    def _winning_numbers(self) -> set[int]:
        return {trial.number for trial in self.winner.runs}

    @cached_property
    def _rejected_keys(self) -> set[str]:
        trials = ranking.omit_infeasible_race_blocks(self.trials)
        return {t.configuration_key for t in trials if t.status in ("infeasible", "failed")}

    @cached_property
    def _selection_estimates(self) -> Estimates:
        trials = ranking.omit_infeasible_race_blocks(self.trials)
        return Estimates([trial for trial in trials if not trial.is_scoring_run])
