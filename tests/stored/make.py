"""Write format<N>.zip: a half-finished study and an exported model, as this release stores them.

Run `python -m tests.stored.make` for each new format. A released format's files never change.
"""

import json
import shutil
import tempfile
from pathlib import Path

from core.migrations import FORMAT_VERSION
from tests.support import toy_data
from tests.support.epoch_log import EpochLog
from tests.support.processes import BackgroundProcess, build_command, run_command, run_module


def summarize_predictions(model_directory):
    """Return one line per kitchen sentence, computed in float32 whatever the hardware."""
    import pytest
    import torch

    from core.predictor import Predictor

    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as directory:
        patch.setattr("core.utils.hardware.get_compute_dtype", lambda device: torch.float32)
        corpus = toy_data.write_corpus_with_documents(Path(directory))
        predictions = Predictor(model_directory).predict_file(corpus)
        return [json.dumps([p.sense, p.is_new, p.hypernyms[:3]]) for p in predictions]


def write_stored_files(directory, log):
    (directory / "encoder").mkdir()
    fixed = toy_data.create_toy_settings(directory / "encoder", width=8, layer_count=2)
    fixed["taxonomy"] = Path(shutil.copy(fixed["taxonomy"], directory)).name
    fixed["train"] = toy_data.write_corpus_with_documents(directory).name
    fixed |= {"encoder": "./encoder", "epochs": 6, "hidden": 8}
    fixed |= {"learn_novelty": True, "rule": "discourse"}
    toy_data.write_space(directory / "old.yaml", fixed, trials=2, factors=["box_dim"])
    launch = build_command("study.launch", "--space", "old.yaml", "--parallel", 1)
    run_command(*launch, cwd=directory)
    run_module("study.export", "old", "model", cwd=directory)
    with BackgroundProcess(*launch, "--trials", 3, env=log.env, cwd=directory) as driver:
        log.wait_for_epochs(driver, 4)
        driver.popen.terminate()
        driver.wait_for_exit(130)
    status = run_module("study.status", "old", "--json", cwd=directory).stdout
    (directory / "status.json").write_text(status)
    for regenerated in ("artifacts", "reports", "locks"):
        shutil.rmtree(directory / "mlruns" / regenerated)


if __name__ == "__main__":
    archive = Path(__file__).with_name(f"format{FORMAT_VERSION}.zip")
    if archive.exists():
        raise SystemExit(f"{archive} exists. Delete it only if that format is unreleased.")
    with tempfile.TemporaryDirectory() as stored, tempfile.TemporaryDirectory() as logs:
        write_stored_files(Path(stored), EpochLog(Path(logs, "log"), delay_seconds=1))
        shutil.make_archive(str(archive.with_suffix("")), "zip", stored)
        lines = summarize_predictions(Path(stored, "model"))
        archive.with_suffix(".predictions.jsonl").write_text("\n".join(lines) + "\n")
