"""Loaded into every process that the tests start, to observe training and to inject faults.

TEST_EPOCH_LOG    a file that gets a line whenever an epoch starts
TEST_EPOCH_DELAY  seconds added to each epoch, so that a kill can occur during a trial
TEST_FAULTS       JSON from a value of n_s to the fault in its second epoch: raise, oom or die
TEST_WORKING_GPU  if set, the probe of a visible GPU succeeds, although everything runs on the CPU
TEST_DEVICE_LOG   a file that gets each epoch's seed and CUDA_VISIBLE_DEVICES
TEST_AGENT_FAULT  seconds by which Ray's two agents start late, or `exit`
TEST_AUTOSCALING_DEFAULTS  the fake provider's default configuration, which Ray's wheel omits
"""

import json
import os
import sys
import time
from importlib.machinery import PathFinder
from pathlib import Path


def instrument_train_epoch(train_epoch):
    def train_instrumented_epoch(loop, epoch):
        import torch

        settings = loop.settings
        if log_path := os.environ.get("TEST_EPOCH_LOG"):
            with Path(log_path).open("a") as file:
                node = os.environ.get("TEST_NODE", "local")
                print(
                    f"{settings.seed}/{settings.n_s}/{settings.box_dim}/{settings.lr}",
                    epoch,
                    node,
                    file=file,
                )
        if log_path := os.environ.get("TEST_DEVICE_LOG"):
            with Path(log_path).open("a") as file:
                file.write(f"{settings.seed}:{os.environ.get('CUDA_VISIBLE_DEVICES')}\n")
        time.sleep(float(os.environ.get("TEST_EPOCH_DELAY", 0)))
        faults = json.loads(os.environ.get("TEST_FAULTS", "{}"))
        match epoch == 2 and faults.get(str(settings.n_s)):
            case "raise":
                raise ValueError("a bug in this trial")
            case "oom":
                raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
            case "die":
                os._exit(1)
        return train_epoch(loop, epoch)

    return train_instrumented_epoch


def instrument_optimization(module):
    loop = module.OptimizationLoop
    loop.train_epoch = instrument_train_epoch(loop.train_epoch)


def simulate_working_gpu(module):
    module.find_gpu_problem = lambda: (
        "no visible GPU" if os.environ.get("CUDA_VISIBLE_DEVICES") == "" else None
    )
    module.get_default_device = lambda: module.torch.device("cpu")


def provide_autoscaling_defaults(module):
    module._DEFAULT_CONFIGS["fake_multinode"] = lambda: os.environ["TEST_AUTOSCALING_DEFAULTS"]


def inject_agent_fault(module):
    """Both agents import `module` before they listen."""
    if sys.argv[0].endswith(("dashboard/agent.py", "agent/main.py")):
        if (fault := os.environ["TEST_AGENT_FAULT"]) == "exit":
            sys.exit("an injected fault")
        time.sleep(float(fault))


PATCHES = {}
if "TEST_AGENT_FAULT" in os.environ:
    PATCHES["ray._private.process_watcher"] = inject_agent_fault
if "TEST_AUTOSCALING_DEFAULTS" in os.environ:
    PATCHES["ray.autoscaler._private.providers"] = provide_autoscaling_defaults
if {"TEST_EPOCH_LOG", "TEST_FAULTS"} & set(os.environ):
    PATCHES["core.training.optimization"] = instrument_optimization
if "TEST_WORKING_GPU" in os.environ:
    PATCHES["core.utils.hardware"] = simulate_working_gpu


class PatchingFinder:
    @staticmethod
    def find_spec(name, path, target=None):
        if name not in PATCHES:
            return None
        spec = PathFinder.find_spec(name, path)
        original_exec_module = spec.loader.exec_module

        def exec_module(module):
            original_exec_module(module)
            PATCHES[name](module)

        spec.loader.exec_module = exec_module
        return spec


sys.meta_path.insert(0, PatchingFinder)
