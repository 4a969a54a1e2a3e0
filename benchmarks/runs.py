"""Many independent runs, one per core."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import TypeVar

import torch

from core.config.settings import Settings
from core.data.build import load_dataset
from core.training.inputs import Inputs, get_inputs_key, load_inputs
from core.training.trainer import Trainer
from core.utils.console import show_progress

Argument = TypeVar("Argument")
Result = TypeVar("Result")
_latest_inputs: dict[object, Inputs] = {}


def get_inputs(settings: Settings) -> Inputs:
    key = get_inputs_key(settings), settings.uses_documents, settings.dev_fold
    if key not in _latest_inputs:
        _latest_inputs.clear()
        _latest_inputs[key] = load_inputs(settings, load_dataset(settings))
    return _latest_inputs[key]


def create_trainer(settings: Settings) -> Trainer:
    """It uses one thread, as a study's trial does, so that rounding is the same."""
    inputs = get_inputs(settings)
    torch.set_num_threads(1)
    return Trainer(settings, inputs)


def map_in_parallel(
    function: Callable[[Argument], Result], arguments: list[Argument]
) -> Iterator[Result]:
    with (
        ProcessPoolExecutor(min(len(os.sched_getaffinity(0)), 8), get_context("spawn")) as pool,
        show_progress("Runs", len(arguments)) as advance_progress,
    ):
        for result in pool.map(function, arguments):
            advance_progress(1)
            yield result
