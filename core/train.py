"""Train and test one model, without Ray, Optuna or MLflow. The same command resumes it."""

import argparse
import json
from pathlib import Path

from core.utils import cli


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m core.train", description=__doc__)
    cli.add_set_argument(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="export the model here")
    cli.add_as_tested_argument(parser)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()

    from core.config.applicability import check_settings_apply
    from core.config.parsing import parse_settings
    from core.evaluation import registry
    from core.inference.model_directory import check_output_directory, write_model_directory

    settings, overrides = parse_settings(args.set)
    registry.check_selection_metric(settings)
    check_settings_apply(overrides, settings)
    if args.out:
        check_output_directory(args.out)

    from core.data.build import load_dataset
    from core.testing.episode_contracts import check_episode_files
    from core.testing.geometry_contract import check_geometry_file
    from core.training.checkpoints import CheckpointFile, compute_run_key
    from core.training.full_model import build_full_model
    from core.training.history import compute_constraint_violation
    from core.training.inputs import load_inputs, prefetch_encoder
    from core.training.trainer import Trainer
    from core.utils.cache import get_cache_directory
    from core.utils.console import format_table, show_progress, stderr, stdout
    from core.utils.errors import RunError
    from core.utils.files import StorageDirectory

    check_geometry_file(settings)
    prefetch_encoder(settings)
    dataset = load_dataset(settings)
    stderr.print(dataset.format_summary())
    check_episode_files([settings], dataset)
    inputs = load_inputs(settings, dataset)
    directory = StorageDirectory(str(get_cache_directory() / "runs"))
    checkpoint_file = CheckpointFile(directory, f"{compute_run_key(settings, inputs)}.safetensors")
    trainer = Trainer(settings, inputs, checkpoint_file)
    titles = registry.get_summary_titles().values()
    with show_progress("Training", settings.epoch_count - len(trainer.history)) as advance_progress:
        for metrics in trainer.train_epochs():
            advance_progress(1)
            if registry.get_selection_metric(settings) in metrics:
                cells = zip(titles, registry.format_summary_cells(metrics, "dev"), strict=True)
                stderr.print(f"epoch {len(trainer.history)}: " + ", ".join(map(" ".join, cells)))
    epoch = trainer.best_epoch
    with show_progress("Refitting", epoch - trainer.refit_epoch_count) as advance_progress:
        for _ in trainer.refit_epochs():
            advance_progress(1)
    result = trainer.run_to_completion()
    metrics = result.metrics
    is_feasible = compute_constraint_violation(metrics, settings) <= 0
    if args.out:
        model = result.model.to_archive()
        model = model if args.as_tested else build_full_model(settings, model)
        write_model_directory(args.out, model, result.test.key_file)
    directory.delete_file(checkpoint_file.name)
    if args.json:
        print(json.dumps({"epoch": epoch, "feasible": is_feasible, "metrics": metrics}))
    else:
        rows = [
            [split, *registry.format_summary_cells(metrics, split)] for split in ("dev", "test")
        ]
        stdout.print(format_table([f"epoch {epoch}", *titles], rows))
    if not is_feasible:
        raise RunError(
            "Every epoch exceeded max_false_containment. The one with the smallest violation is "
            + (f"shown, and its model is kept in {args.out}. " if args.out else "shown. ")
            + "For a feasible one, train for more epochs, or raise negative_weight."
        )


if __name__ == "__main__":
    cli.run_command(main)
