"""The Python API: run or load a study, and read its results as DataFrames, tables and figures."""

import json
import tempfile
from collections.abc import Mapping
from dataclasses import fields
from functools import cached_property
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from core.utils.errors import InputError
from core.utils.yaml_parser import normalize_keys
from study.analysis.effects import analyze_study
from study.analysis.findings import describe_findings
from study.analysis.level_comparison import Contrast, Effect
from study.analysis.paper_tables import build_tables
from study.analysis.progress import get_progress
from study.analysis.status_views import winner_to_json
from study.execution.placement import parse_placement
from study.search.ranking import find_winner
from study.spaces.space_file import find_space_file
from study.storage.repository import StudyRepository
from study.storage.store import DEFAULT_PATH, Store
from study.workflows.child_process import launch_in_child_process
from study.workflows.launch import LaunchRequest
from study.workflows.resume import StudyChangedError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from core.predictor import Predictor

PathArgument = str | PathLike[str]


class StudyResult:
    """A study as it was when it was loaded."""

    def __init__(self, repository: StudyRepository) -> None:
        self.name, self._repository = repository.name, repository
        self._trials, self._is_running = (
            repository.list_trials(),
            repository.store.is_running(self.name),
        )
        self._analysis = analyze_study(repository, self._trials)
        self.method = self._analysis.method
        self.progress = get_progress(repository, self._trials)

    def __repr__(self) -> str:
        return "\n".join([f"Study {self.name}", *(f"- {text}" for text in self.findings)])

    @cached_property
    def findings(self) -> list[str]:
        return describe_findings(self._repository, self._trials, self._analysis)

    @cached_property
    def best(self) -> dict[str, Any] | None:
        """The winner, as in `study.status --json`."""
        winner = find_winner(self._trials)
        return winner_to_json(self._trials, winner) if winner else None

    @cached_property
    def trials(self) -> pd.DataFrame:
        """A row for each run: its searched settings, and its metrics at the selected epoch."""
        return pd.DataFrame(
            {
                "number": trial.number,
                "state": trial.get_display_state(self._is_running),
                "phase": trial.phase,
                "feasible": trial.is_feasible,
                **trial.configuration,
                "seed": trial.settings.seed,
                "dev_fold": trial.dev_fold,
                "beta": trial.best_beta,
                "epoch": trial.best_epoch,
                **trial.metrics,
            }
            for trial in self._trials
        )

    @cached_property
    def epochs(self) -> pd.DataFrame:
        """A row for each epoch of each run."""
        return pd.DataFrame(
            {"trial": trial.number, "epoch": number, **epoch.metrics}
            for trial in self._trials
            for number, epoch in enumerate(trial.epochs, 1)
        )

    @cached_property
    def effects(self) -> pd.DataFrame:
        """A row for each factor, level and metric."""
        return _to_frame(self._analysis.effects, Effect)

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        """A row for each factor, pair of levels and metric. The difference is b minus a."""
        return _to_frame(self._analysis.contrasts, Contrast)

    @cached_property
    def geometry_effects(self) -> pd.DataFrame:
        """The same for `model` at each equal size, which `setting` names."""
        return _to_frame(self._analysis.list_geometry_effects(), Effect)

    @cached_property
    def tables(self) -> dict[str, str]:
        """LaTeX, by the name of the report's file."""
        tables = build_tables(self._repository, self._trials, self._analysis)
        return {table.name: table.to_latex() for table in tables}

    @cached_property
    def figures(self) -> dict[str, "Figure"]:
        """Matplotlib's, by the name of the report's file."""
        from study.analysis.report import create_illustrations

        illustrations = create_illustrations(self._repository, self._trials, self._analysis)
        return {figure.name: figure.figure for figure in illustrations.figures}

    def load_best_model(self, as_tested: bool = False) -> "Predictor":
        """Return the model that `study.export` writes. `as_tested` omits held-out examples."""
        from core.predictor import Predictor
        from study.workflows.export import export_trial, load_full_model, load_result, select_trial

        repository = self._repository
        trial = select_trial(repository, self.best["number"] if self.best else None)
        result = load_result(repository, trial)
        full_model = None if as_tested else load_full_model(repository, trial, result)
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "model")
            export_trial(repository, trial, result, full_model, path, copy_encoder=False)
            return Predictor(path, trust_code=True)


def load_study(
    name: str, store: PathArgument = DEFAULT_PATH, *, trust_code: bool = False
) -> StudyResult:
    """`trust_code` lets it execute a stored Python file that you have not run on this machine."""
    return StudyResult(StudyRepository(Store.from_path(store), name, trust_code))


def run_study(
    space: PathArgument | Mapping[str, Any],
    store: PathArgument = DEFAULT_PATH,
    overrides: Mapping[str, Any] | None = None,
    *,
    name: str | None = None,
    trials: int | None = None,
    time: str | None = None,
    from_study: str | None = None,
    address: str | None = None,
    cpus: int | None = None,
    gpus: float | None = None,
    parallel: int | None = None,
    checkpoints: PathArgument | None = None,
) -> StudyResult:
    """Run, resume or extend a study, as `python -m study.launch` does with the same options.

    `space` is a bundled space's name, a file, or a file's content as a dict. Invalid input raises
    `core.utils.errors.InputError`. A study with no feasible trial is returned with `best` None.
    """
    request = LaunchRequest(
        source=_to_json_types(space)
        if isinstance(space, Mapping)
        else find_space_file(fspath(space)),
        store=Store.from_path(store),
        name=name,
        overrides=normalize_keys(_to_json_types(overrides or {}), "overrides"),
        trials=trials,
        time=time,
        from_study=from_study,
        placement=parse_placement(address, cpus, gpus, parallel),
        checkpoints=fspath(checkpoints) if checkpoints else None,
    )
    try:
        launch_in_child_process(request)
    except StudyChangedError as error:
        hint = f"Pass another `name`, with from_study={request.study_name!r} to reuse its results."
        raise InputError(f"{error}\n{hint}") from None
    return load_study(request.study_name, store, trust_code=True)


def _to_frame(rows: list[Any], row_type: type) -> pd.DataFrame:
    names = [field.name for field in fields(row_type)]
    levels = {  # Integers stay integers.
        name: pd.Series([getattr(row, name) for row in rows], dtype=object)
        for name in names
        if name.startswith("level")
    }
    return pd.DataFrame([*map(vars, rows)], columns=names).assign(**levels)


def _to_json_types(mapping: Mapping[str, Any]) -> dict[str, Any]:
    """Convert paths, tuples, ranges and NumPy's values to what a space file would have."""

    def convert_value(value: Any) -> Any:
        if isinstance(value, range):
            return list(value)
        return value.tolist() if hasattr(value, "tolist") else str(value)

    return json.loads(json.dumps(dict(mapping), default=convert_value))
