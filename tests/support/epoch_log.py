"""The epochs that workers have started, as hooks/sitecustomize.py records them."""

from collections import Counter


class EpochLog:
    def __init__(self, path, delay_seconds=0.15):
        self.path, self.env = path, {"TEST_EPOCH_LOG": path, "TEST_EPOCH_DELAY": delay_seconds}
        path.write_text("")

    @property
    def entries(self):
        """Each is (trial, epoch, node)."""
        lines = self.path.read_text().splitlines(keepends=True)
        return [line.split() for line in lines if line.endswith("\n")]

    def wait_for_epochs(self, process, count):
        expected = len(self.entries) + count
        process.wait_until(lambda: len(self.entries) >= expected)

    def count_repeated_epochs(self):
        """A trial may restart its current epoch, but never an earlier one."""
        latest = Counter()
        for trial, epoch, _ in self.entries:
            assert int(epoch) >= latest[trial], (
                f"{trial} went from epoch {latest[trial]} to {epoch}"
            )
            latest[trial] = int(epoch)
        return len(self.entries) - sum(latest.values())
