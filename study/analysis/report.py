"""The report: one HTML file that needs no network, and its tables and figures as files."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from core.geometry.region import RegionGeometry
from core.inference.model import SenseModel
from core.utils.archive import ArrayArchive
from core.utils.console import stderr
from core.utils.errors import InputError
from core.utils.files import write_atomically
from core.utils.hashing import hash_file
from study.analysis import model_plots, summary, trial_plots
from study.analysis.effect_plots import plot_effects
from study.analysis.effects import EffectAnalysis, analyze_study
from study.analysis.figure import Figure
from study.analysis.findings import describe_findings
from study.analysis.leaderboard import build_leaderboards, encode_leaderboards
from study.analysis.paper_tables import build_tables
from study.analysis.progress import get_progress
from study.analysis.report_page import render_page
from study.analysis.table import encode_csv
from study.search import ranking
from study.spaces.space_writer import format_space
from study.storage.checkpoints import read_result
from study.storage.repository import StudyRepository
from study.storage.trial import Trial

SensePairs = list[list[str]]


@dataclass(frozen=True)
class Illustrations:
    effects: list[Figure]
    sections: dict[str, list[Figure]]
    """The other figures, by heading."""
    examples: list[dict[str, Any]]
    """Of the winner's predictions."""

    @property
    def figures(self) -> list[Figure]:
        return self.effects + [figure for section in self.sections.values() for figure in section]


def create_illustrations(
    repository: StudyRepository,
    trials: list[Trial],
    analysis: EffectAnalysis,
    pairs: SensePairs | None = None,
    root_name: str | None = None,
) -> Illustrations:
    winner_figures, examples = _describe_winner(repository, trials, pairs or [], root_name)
    sections = {}
    if evaluated := [trial for trial in trials if trial.metrics]:
        sections = {
            "The other settings": [*trial_plots.plot_other_settings(evaluated)],
            "The search": [*trial_plots.plot_search(evaluated)],
            "The winner's model": winner_figures,
        }
    illustrations = Illustrations([*plot_effects(repository.space, analysis)], sections, examples)
    if notice := get_progress(repository, trials).label:
        for figure in illustrations.figures:
            figure.figure.supxlabel(notice, fontsize="small", fontweight="bold")
    return illustrations


def get_files_directory(html_path: Path) -> Path:
    return html_path.with_name(f"{html_path.stem}_files")


def write_report(
    repository: StudyRepository,
    html_path: Path,
    pairs: SensePairs | None = None,
    root_name: str | None = None,
    is_running: bool = False,
) -> list[Path]:
    """Return the written files, with `html_path` last."""
    trials = repository.list_trials()
    analysis = analyze_study(repository, trials)
    leaderboards = build_leaderboards(repository, trials, is_running)
    illustrations = create_illustrations(repository, trials, analysis, pairs, root_name)
    tables, directory = build_tables(repository, trials, analysis), get_files_directory(html_path)
    files = {k: v for figure in illustrations.figures for k, v in figure.render_files().items()}
    files |= {f"{table.name}.tex": table.to_latex().encode() for table in tables}
    files |= {f"{table.name}.csv": table.to_csv() for table in tables}
    progress = get_progress(repository, trials)
    for name in ("effects", "contrasts"):
        if records := [*map(vars, getattr(analysis, name))]:
            files[f"{name}.csv"] = encode_csv(
                [records[0], *(record.values() for record in records)], progress.label
            )
    all_trials = encode_leaderboards(leaderboards, progress.label)
    all_tables = "\\par\\medskip\n".join(table.to_latex() for table in tables).encode()
    contents = {directory / name: content for name, content in files.items()}
    contents |= {
        html_path.with_suffix(".csv"): all_trials,
        html_path.with_suffix(".tex"): all_tables,
    }
    contents = _remove_previous_files(contents, html_path, html_path == repository.report_path)
    primary = repository.space.objective
    html = render_page(
        repository.space,
        files | {"all_trials.csv": all_trials, "all_tables.tex": all_tables},
        name=repository.name,
        description=repository.space.description,
        is_running=is_running,
        progress=progress,
        method=analysis.method,
        has_missing_runs=any(effect.missing_count for effect in analysis.effects),
        contrasts=[c for c in analysis.contrasts if c.metric in primary and c.p_value is not None],
        status_counts=summary.format_status_counts(trials, is_running),
        findings=describe_findings(repository, trials, analysis),
        note=summary.format_earlier_release_note(trials),
        failed_trials=[trial for trial in trials if trial.state == "failed"],
        leaderboards=leaderboards,
        tables=tables,
        illustrations=illustrations,
        space_text=format_space(repository.space),
        checksums=[hashlib.sha256(content).hexdigest() for content in contents.values()],
    )
    contents[html_path] = html.encode()
    for path, content in contents.items():
        write_atomically(path, content)
    return list(contents)


def _remove_previous_files(
    contents: dict[Path, bytes], html_path: Path, is_in_store: bool
) -> dict[Path, bytes]:
    """Delete the previous report's files that are now obsolete, and return the writable `contents`.

    A file belongs to the previous report at `html_path` only if that has its checksum.
    """
    previous_report = html_path.read_bytes() if html_path.is_file() else b""
    writable = dict(contents)
    for path in filter(Path.is_file, {*contents, *get_files_directory(html_path).glob("*")}):
        is_generated = hash_file(path).encode() in previous_report
        if path not in contents and is_generated:
            path.unlink()
        elif path in contents and not (
            is_generated or is_in_store or path.read_bytes() == contents[path]
        ):
            del writable[path]
            stderr.print(
                f"Kept {path}, which this command did not write. To get that file too, give "
                "--out another name."
            )
    return writable


def _load_model(result: ArrayArchive) -> SenseModel:
    return SenseModel.from_archive(result.get_section("model"), torch.device("cpu"))


def _describe_winner(
    repository: StudyRepository, trials: list[Trial], pairs: SensePairs, root_name: str | None
) -> tuple[list[Figure], list[dict[str, Any]]]:
    """Return the figures of its model, and examples of its predictions."""
    winner = ranking.find_winner(trials)
    result = winner and read_result(repository, winner.trial)
    if not result:
        if pairs or root_name:
            raise InputError(f"--pair and --node need a stored winner; {repository.name} has none.")
        return [], []
    model = _load_model(result)
    root = model_plots.find_sense(model, root_name, "--node") if root_name else 0
    figures = []
    if isinstance(geometry := model.geometry, RegionGeometry):
        sense_pairs = [[model_plots.find_sense(model, name, "--pair") for name in p] for p in pairs]
        for a, b in sense_pairs or model_plots.select_default_pairs(model):
            figures.append(model_plots.plot_intervals(model, geometry, a, b))
    elif pairs:
        raise InputError(f"--pair: the winner is {model.settings.model}, which has no regions.")
    figures += [model_plots.plot_thresholds(model), model_plots.plot_sense_graph(model, root)]
    figures += _plot_two_dimensions(repository, trials, model.inventory.graph.names[root])
    return figures, result.metadata["examples"]


def _plot_two_dimensions(
    repository: StudyRepository, trials: list[Trial], root_name: str
) -> list[Figure]:
    trial = ranking.find_plottable_trial(ranking.rank_results(trials))
    if not trial or not (result := read_result(repository, trial)):
        return []
    model = _load_model(result)
    assert isinstance(model.geometry, RegionGeometry)
    root = model.inventory.graph.id_by_name.get(root_name, 0)
    return [model_plots.plot_outlines(model, model.geometry, root, trial.number)]
