"""The outputs of a finished launch: the report, and MLflow's parent run with its artifacts."""

import shutil
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from core.migrations import FULL_MODEL_SECTION
from core.utils.console import stderr
from core.utils.temporary import STAGING_PREFIX, create_locked_directory, delete_stale_directories
from study.analysis import summary
from study.analysis.effects import analyze_study
from study.analysis.findings import describe_findings
from study.analysis.progress import get_progress
from study.analysis.run_annotations import annotate_study
from study.search import ranking
from study.spaces.space_writer import format_space_files
from study.storage.checkpoints import write_result
from study.storage.repository import StudyRepository
from study.storage.trial import Trial
from study.tracking.sense_model_pyfunc import save_mlflow_model
from study.workflows.export import export_trial, load_full_model, load_result
from study.workflows.tracker import Tracker

if TYPE_CHECKING:
    from study.tracking.runs import RunWriter

WINNER_ARTIFACT = "winner"


def preload_modules() -> None:
    """Import what `publish_results` needs, on a core that would otherwise be idle."""
    for name in ("study.analysis.report", "optuna.importance", "scipy.stats"):
        import_module(name)


def delete_stale_outputs(repository: StudyRepository) -> None:
    """Delete the incomplete files of a killed launch. The caller must hold the study's lock."""
    delete_stale_directories(repository.store.path, STAGING_PREFIX)
    reports, name = repository.report_path.parent, repository.name
    for pattern in (f"{name}.html.*", f"{name}.csv.*", f"{name}.tex.*", f"{name}_files/*"):
        for path in reports.glob(f"{pattern}.partial"):
            path.unlink(missing_ok=True)


def _export_winner(repository: StudyRepository, winner: Trial, directory: Path) -> bool:
    """Return whether it is the full model. That is stored, so `study.export` needs no data."""
    result = load_result(repository, winner)
    full_model = load_full_model(repository, winner, result)
    if full_model and FULL_MODEL_SECTION not in result.metadata:
        result.set_section(FULL_MODEL_SECTION, full_model)
        write_result(repository, winner, result)
    export_trial(repository, winner, result, full_model, directory, copy_encoder=False)
    return full_model is not None


def publish_results(repository: StudyRepository, tracker: Tracker) -> None:
    from study.analysis.report import write_report

    trials = repository.list_trials()
    winner = ranking.find_winner(trials)
    is_provisional = get_progress(repository, trials).is_provisional
    state = "failed" if not winner else "unfinished" if is_provisional else "complete"
    is_synchronized = tracker.finish_tracking(state)
    with create_locked_directory(repository.store.path, STAGING_PREFIX) as temporary:
        artifacts, model_directory = Path(temporary, "artifacts"), Path(temporary, "model")
        is_full_model = bool(winner and _export_winner(repository, winner.trial, model_directory))
        report_paths = write_report(repository, repository.report_path)

        def upload_artifacts(writer: "RunWriter") -> None:
            from study.tracking.artifacts import (
                get_artifact_page,
                get_artifact_uri,
                log_study_artifacts,
                log_winner_model,
            )

            artifacts.mkdir()
            for path in report_paths:
                copy = artifacts / path.relative_to(repository.report_path.parent)
                copy.parent.mkdir(exist_ok=True)
                shutil.copyfile(path, copy)
            analysis = analyze_study(repository, trials)
            text = summary.format_study_summary(repository, trials, analysis)
            (artifacts / "summary.txt").write_text(text, encoding="utf-8")
            for name, text in format_space_files(repository.space).items():
                (artifacts / name).write_text(text, encoding="utf-8")
            tags, links = {}, {"The report": get_artifact_page(writer, repository.report_path.name)}
            if winner:
                save_mlflow_model(model_directory, artifacts / WINNER_ARTIFACT)
                links["The winner's model"] = log_winner_model(
                    writer, winner.trial, artifacts / WINNER_ARTIFACT, is_full_model
                )
                uri = get_artifact_uri(writer, WINNER_ARTIFACT)
                tags = {"winner": str(winner.trial.number), "winner_uri": uri}
            log_study_artifacts(writer, artifacts)
            paragraphs = describe_findings(repository, trials, analysis)
            paragraphs += [repository.space.description, summary.format_status_counts(trials)]
            writer.log_study(state, annotate_study(repository.name, state, paragraphs, tags, links))

        if not (is_synchronized and tracker.try_write(upload_artifacts)):
            stderr.print(
                f"MLflow logging failed: {tracker.last_error}. "
                "The study is saved; run the same command to log it."
            )
