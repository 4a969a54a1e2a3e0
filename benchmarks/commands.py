"""The commands that users run, each beside the last release with its own defaults."""

import random
import shutil
import tempfile
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from statistics import fmean

from benchmarks.release import CHECKOUT, compute_medians, list_versions, time_module
from benchmarks.timing import BenchmarkResult
from core.encoding.pretrained import fetch_encoder_files
from core.utils.cache import get_cache_directory

NO_LIMIT = "max_false_containment=1"
"""A short run may have no feasible epoch, and core.train would then fail."""


def _compare_times(name: str, target: float, before: float, after: float) -> BenchmarkResult:
    return BenchmarkResult(name, before / after, target, f"{after:.3g} s against {before:.3g} s")


def _measure_epochs(
    root: str, epoch_count: int, round_count: int, *settings: str
) -> Iterator[BenchmarkResult]:
    """On one thread, as in a trial. The time between two epochs' lines includes the checkpoint."""

    def measure_epoch(version: Path, box_dim: int) -> float:
        values = f"root={root}", f"box_dim={box_dim}", f"epochs={epoch_count}", *settings, NO_LIMIT
        lines = time_module(version, "core.train", "--set", *values, OMP_NUM_THREADS=1).lines
        times = [time for time, line in lines if line.startswith("epoch ") and ":" in line]
        return fmean(end - start for start, end in pairwise(times))

    time_module(CHECKOUT, "core.prepare", "--encode", "--set", f"root={root}", *settings)
    for box_dim in (8, 128):
        rounds = [[measure_epoch(v, box_dim) for v in list_versions()] for _ in range(round_count)]
        yield _compare_times(
            f"an epoch of {root}, box_dim {box_dim}", 2.5, *compute_medians(rounds)
        )


def measure_small_epochs() -> Iterator[BenchmarkResult]:
    yield from _measure_epochs("living_thing.n.01", epoch_count=8, round_count=3)


def measure_large_epochs() -> Iterator[BenchmarkResult]:
    """BERT's first layer alone gives vectors of the same width, in a tenth of the time."""
    if not (directory := get_cache_directory() / "first_layer_of_bert").exists():
        files = fetch_encoder_files("bert-base-uncased")
        model = files.load_model()
        model.encoder.layer, model.config.num_hidden_layers = model.encoder.layer[:1], 1
        model.save_pretrained(directory)
        for path in files.directory.glob("tokenizer*"):
            shutil.copyfile(path, directory / path.name)
    yield from _measure_epochs("entity.n.01", 3, 1, f"encoder={directory}")


def measure_study() -> Iterator[BenchmarkResult]:
    seconds = []
    for version in list_versions():
        time_module(version, "core.prepare", "--encode")
        with tempfile.TemporaryDirectory() as store:
            options = "--space", "small_dims", "--store", store, "--gpus", 0
            seconds.append(time_module(version, "study.launch", *options).wall_seconds)
    yield _compare_times("small_dims, with cached vectors", 0.5, *seconds)


def measure_corpora() -> Iterator[BenchmarkResult]:
    """Downloading, unpacking and indexing WordNet and SemCor into an empty cache."""
    seconds = []
    for version in list_versions():
        with tempfile.TemporaryDirectory() as cache:
            seconds.append(time_module(version, "core.prepare", PROTOBOX_CACHE=cache).wall_seconds)
    yield _compare_times("the corpora, from an empty cache", 2, *seconds)


def measure_prediction() -> Iterator[BenchmarkResult]:
    with tempfile.TemporaryDirectory() as directory:
        models = {v: Path(directory, str(index)) for index, v in enumerate(list_versions())}
        for version, model in models.items():
            time_module(
                version,
                "core.train",
                "--out",
                model,
                "--set",
                "epochs=2",
                NO_LIMIT,
            )
        options = "--text", "The puppies barked.", "--word", "puppies"
        rounds = [
            [
                time_module(v, "core.predict", model, *options).cpu_seconds
                for v, model in models.items()
            ]
            for _ in range(5)
        ]
    yield _compare_times("core.predict on one sentence, CPU time", 1.5, *compute_medians(rounds))


def _write_corpus(directory: Path, sense_count: int, word_count: int) -> tuple[str, str]:
    """Write a random tree and three sentences for each sense. Return the settings."""
    rng, letters = random.Random(0), str.maketrans("0123456789", "bcdfghjklm")
    links = (f"s{sense},s{rng.randrange(sense)}\n" for sense in range(1, sense_count))
    (directory / "taxonomy.csv").write_text("child,parent\ns0,\n" + "".join(links))
    rows = (
        f"The {word} of sentence {sense} {copy} is here.,{word},s{sense}\n"
        for sense in range(sense_count)
        for word in [f"wo{sense % word_count}".translate(letters)]
        for copy in range(3)
    )
    (directory / "train.csv").write_text("text,word,sense\n" + "".join(rows))
    return f"taxonomy={directory}/taxonomy.csv", f"train={directory}/train.csv"


def measure_preparation() -> Iterator[BenchmarkResult]:
    for name, sense_count, word_count, limit in (
        ("one word with 1,000 senses", 1000, 1, 2),
        ("100,000 senses", 100_000, 50_000, 40),
    ):
        with tempfile.TemporaryDirectory() as directory:
            arguments = (
                "core.prepare",
                "--set",
                *_write_corpus(Path(directory), sense_count, word_count),
            )
            before, after = (
                time_module(version, *arguments, PROTOBOX_CACHE=f"{directory}/{index}").wall_seconds
                for index, version in enumerate(list_versions())
            )
        detail = f"{after:.3g} s against {before:.3g} s"
        yield BenchmarkResult(f"core.prepare of {name} within {limit} s", limit / after, 1, detail)
