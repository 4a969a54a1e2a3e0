"""Tagging's throughput, relative to that of the encoder within the same call."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import NO_LIMIT
from benchmarks.release import CHECKOUT, time_module
from benchmarks.timing import BenchmarkResult, measure_seconds
from core.data.semcor import read_semcor
from core.predictor import Predictor

SENTENCE_COUNT = 800
MIN_THROUGHPUT = 0.75


def measure_model(directory: Path, text: str) -> tuple[float, float]:
    """Return the seconds of `tag_text`, and those of them that the encoder took."""
    model, clock_readings = Predictor(directory), []
    model.tag_text("The unrecognisable wombats load the dictionaries.")
    encoder = model.model.network.encoder
    assert encoder
    for register_hook in (encoder.register_forward_pre_hook, encoder.register_forward_hook):
        register_hook(lambda *_: clock_readings.append(time.perf_counter()))
    seconds = measure_seconds(lambda: model.tag_text(text))
    return seconds, sum(clock_readings[1::2]) - sum(clock_readings[::2])


def measure_tagging() -> Iterator[BenchmarkResult]:
    """The encoder skips a sentence with no covered word, so a narrow root is the harder case."""
    sentences = list(dict.fromkeys(example.text for example in read_semcor()))
    text = " ".join(sentences[:: len(sentences) // SENTENCE_COUNT])
    for root in ("living_thing.n.01", "entity.n.01"):
        with tempfile.TemporaryDirectory() as directory:
            options = "--out", f"{directory}/model", "--set", f"root={root}", "epochs=1", NO_LIMIT
            time_module(CHECKOUT, "core.train", *options)
            seconds, encoder_seconds = measure_model(Path(directory, "model"), text)
        name, detail = f"tagging under {root}", f"{seconds:.3g} s against {encoder_seconds:.3g} s"
        yield BenchmarkResult(name, encoder_seconds / seconds, MIN_THROUGHPUT, detail)
