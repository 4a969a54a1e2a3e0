"""A launch as users ask for it, from the command or the Python API."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from core.utils.console import stderr, stdout
from core.utils.errors import InputError
from study.execution.placement import Placement, parse_checkpoint_root
from study.spaces import space_file
from study.spaces.applicability import check_geometry_files, check_space_applies
from study.spaces.experiment import parse_count
from study.spaces.space import Space
from study.storage.repository import StudyRepository
from study.storage.store import Store, check_study_name
from study.workflows import plan, resume

DEFAULT_NAME = "study"
"""Of a study whose space is not a file."""


@dataclass(frozen=True, kw_only=True)
class LaunchRequest:
    source: space_file.SpaceSource
    store: Store
    name: str | None = None
    overrides: dict[str, Any] = field(default_factory=dict)
    """By normalised name. The values are parsed with the space."""
    trials: int | None = None
    time: str | None = None
    from_study: str | None = None
    placement: Placement = field(default_factory=Placement)
    checkpoints: str | None = None

    @property
    def study_name(self) -> str:
        stem = self.source.stem if isinstance(self.source, Path) else DEFAULT_NAME
        return self.name or re.sub(r"[^\w.-]+", "_", stem).lstrip(".-")


def describe_launch(request: LaunchRequest) -> str:
    space = _resolve_space(request)
    parse_checkpoint_root(request.checkpoints)
    return plan.check_and_describe_launch(
        request.store, request.study_name, space, request.placement
    )


def launch_study(request: LaunchRequest) -> StudyRepository:
    """Run or resume the study, and print its summary."""
    space, checkpoint_root = _resolve_space(request), parse_checkpoint_root(request.checkpoints)

    from study.analysis.effects import analyze_study
    from study.analysis.summary import format_study_summary
    from study.workflows.run import run_space

    store, name, placement = request.store, request.study_name, request.placement
    repository = run_space(store, name, space, placement, checkpoint_root, request.from_study)
    trials = repository.list_trials()
    stdout.print("\n" + format_study_summary(repository, trials, analyze_study(repository, trials)))
    stdout.print(f"\nReport: {repository.report_path}")
    return repository


def _resolve_space(request: LaunchRequest) -> Space:
    store, name, source = request.store, request.study_name, request.source
    check_study_name(name)
    if request.from_study == name:
        raise InputError(f"--from {name}: give the new study another --name.")
    defaults = resume.get_stored_defaults(store, name, request.from_study)
    space = space_file.load_space(
        source, request.overrides, defaults, resume.get_sampler(store, name)
    )
    is_bundled = (
        isinstance(source, Path) and source.resolve().parent == space_file.BUNDLED_DIRECTORY
    )
    space = resume.inherit_stored_options(store, name, space, is_bundled)
    if not resume.is_space_stored(store, name, request.from_study, space):
        check_space_applies(space, source, request.overrides)
    if name not in store.list_studies():
        check_geometry_files(space)
    if request.trials is not None:
        space = replace(
            space, trials=parse_count("--trials", request.trials, space_file.MAX_TRIALS)
        )
    if request.time:
        space = replace(space, time_limit=space_file.parse_duration(request.time))
    if space.trials < len(space.seeds):
        raise InputError(
            f"trials: is {space.trials}, but one configuration needs {len(space.seeds)} runs, one "
            "for each seed."
        )
    for warning in plan.list_warnings(space):
        stderr.print(warning)
    return space
