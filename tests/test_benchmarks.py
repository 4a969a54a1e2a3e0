import sys

import pytest
import torch

from benchmarks import gpu
from benchmarks.synthetic import create_fine_tuning_inputs
from core.utils.errors import RunError
from tests.support.processes import run_command

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def inputs():
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    return create_fine_tuning_inputs(60, 400, num_hidden_layers=1, vocab_size=50, **sizes)


def test_the_gpu_benchmark_runs_with_the_cpu_in_place_of_a_gpu(inputs):
    assert gpu.check_agreement(inputs, CPU).ratio == 1
    assert len(list(gpu.measure_frozen_pipeline(inputs, CPU))) == 3


@pytest.mark.slow
def test_the_step_benchmark_runs_both_trainers(inputs):
    (result,) = gpu.measure_step(inputs)
    assert 0 < result.ratio < float("inf")


def test_a_device_that_disagrees_is_an_error(inputs, monkeypatch):
    factors, forward = iter([1, 1.1]), gpu.Encoder.forward
    monkeypatch.setattr(gpu.Encoder, "forward", lambda *a: forward(*a) * next(factors))
    with pytest.raises(RunError, match="disagrees with the CPU"):
        gpu.check_agreement(inputs, CPU)


@pytest.mark.slow
def test_the_gpu_benchmark_imports_no_study_library():
    code = "import sys, benchmarks.gpu; print({'ray', 'optuna', 'mlflow', 'nltk'} & {*sys.modules})"
    assert run_command(sys.executable, "-c", code).stdout.strip() == "set()"


@pytest.mark.slow
def test_the_search_benchmark_runs_every_method(monkeypatch):
    from benchmarks import search

    monkeypatch.setattr(search, "RUN_COUNT", 20)
    surface = search.Surface("boxes")
    for method in (search.STOCK_TPE, "random", search.REPLICATED):
        assert 0 < search.simulate_search(surface, method, 0) < 0.3
