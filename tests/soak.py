"""Kill drivers, workers, nodes and PostgreSQL at random, and check every study's invariants.

    sudo .venv/bin/python -m tests.soak --kills 50 --seed 0

Each study has factors, a search and replicates. They alternate between one trial at a time, which
must equal an uninterrupted study in every metric, and two at a time.
"""

import argparse
import json
import os
import random
import signal
import time
from collections import Counter

from core.utils.cache import get_cache_directory
from tests.support import hosts, toy_data
from tests.support.epoch_log import EpochLog
from tests.support.processes import (
    build_command,
    build_launch_command,
    filter_trial_workers,
    kill_processes,
)

FAULTS = ("SIGKILL", "SIGTERM", "SIGINT", "worker", "node", "cluster", "database")
WORKER_HOSTS = ("one", "two")
PHASES = {"tuning", "factorial", "search", "replicate"}


class FaultInjector:
    def __init__(self, network, seed):
        self.network, self.rng, directory = network, random.Random(seed), network.directory
        (directory / "encoder").mkdir()
        fixed = toy_data.create_toy_settings(directory / "encoder") | {"epochs": 5}
        self.space = toy_data.write_space(directory / "soak.yaml", fixed, **toy_data.DESIGN)
        self.store, self.log = directory / "store", EpochLog(directory / "epochs.log")
        network.env |= self.log.env
        network.start_postgres()
        self.start_cluster()

    def start_cluster(self):
        self.address = self.network.start_head()
        for host in WORKER_HOSTS:
            self.network.start_worker(host)

    def start_driver(self, name, parallel):
        options = "--address", self.address, "--name", name, "--parallel", parallel
        return self.network.start_process(
            "head", *build_launch_command(self.space, self.store, *options)
        )

    def inject_fault(self, fault, driver):
        """Return whether the fault had a target, and whether the driver survives it."""
        nodes = self.network.nodes
        if fault == "worker":
            processes = [p for host in WORKER_HOSTS for p in nodes[host].get_process_tree()]
            actors = filter_trial_workers(processes)
            kill_processes(self.rng.sample(actors, min(1, len(actors))))
            return bool(actors), True
        if fault == "node":
            busy_host = self.log.entries[-1][2]
            nodes[busy_host].kill_tree()
            self.network.start_worker(busy_host)
            return True, True
        if fault == "cluster":
            for process in (*nodes.values(), driver):
                process.kill_tree()
            self.start_cluster()
            return True, False
        if fault == "database":
            self.network.stop_postgres()
            if self.rng.random() < 0.5:  # An outage. Otherwise it restarts at once.
                driver.popen.wait(120)
            self.network.restart_postgres()
            status = driver.popen.wait(120)
            is_clean = "connection to PostgreSQL was lost" in driver.output and status == 1
            assert (is_clean or not status) and "Traceback" not in driver.output, driver.output
            return is_clean, False
        os.kill(driver.popen.pid, getattr(signal, fault))
        status = driver.popen.wait(120)
        # The status differs before Python installs its handlers, and after the study has ended.
        assert status in (130, 0, -getattr(signal, fault)), driver.output
        return status != 0, False

    def wait_before_fault(self, fault, driver):
        """A signal may reach the driver at any time; other faults wait until trials run."""
        expected = len(self.log.entries) + self.rng.randint(1, 10)
        if fault.startswith("SIG") and self.rng.random() < 0.3:
            time.sleep(self.rng.uniform(0, 8))
        else:
            driver.wait_until(lambda: len(self.log.entries) >= expected or not driver.is_running)
            time.sleep(self.rng.uniform(0, 0.3))

    def run_study(self, name, parallel, faults):
        """Pop `faults` until the study ends. Return the injected ones, and the study's trials."""
        self.log.path.write_text("")
        driver, injected = self.start_driver(name, parallel), []
        while faults:
            self.wait_before_fault(faults[-1], driver)
            if not driver.is_running:
                break
            had_target, driver_survives = self.inject_fault(faults[-1], driver)
            injected += [faults.pop()] if had_target else []
            driver = driver if driver_survives else self.start_driver(name, parallel)
        driver.wait_for_exit()
        command = build_command(
            "tests.support.invariants", self.store, name, toy_data.DESIGNED_RUN_COUNT
        )
        trials = json.loads(self.network.run_command("head", *command).stdout)
        repeat_count = self.log.count_repeated_epochs()
        assert all(state != "failed" for _, state, *_ in trials), driver.output
        assert {phase for _, _, phase, *_ in trials} == PHASES
        assert repeat_count <= parallel * len(injected)
        print(f"{name}, {parallel} at a time: {repeat_count} repeats after {injected}", flush=True)
        return injected, trials


def run_soak(kill_count, seed):
    with hosts.Network() as network:
        injector = FaultInjector(network, seed)
        faults = [FAULTS[index % len(FAULTS)] for index in range(kill_count)]
        injector.rng.shuffle(faults)
        _, expected_trials = injector.run_study("uninterrupted", 1, [])
        fault_counts, index = Counter(), 0
        while faults:
            injected, trials = injector.run_study(f"study{index}", 1 + index % 2, faults)
            assert index % 2 or trials == expected_trials
            fault_counts.update(injected)
            index += 1
    return fault_counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if reason := hosts.get_skip_reason("postgres"):
        parser.error(reason)
    get_cache_directory().mkdir(parents=True, exist_ok=True)
    print(f"The invariants held through {dict(run_soak(args.kills, args.seed))}")
