"""A run's checkpoint: everything needed to continue it after its last finished epoch."""

from dataclasses import dataclass

from core import migrations
from core.config.settings import PATH_SETTINGS, Settings
from core.evaluation.registry import get_selection_metric
from core.training.history import History
from core.training.inputs import Inputs
from core.utils.archive import ArrayArchive
from core.utils.arrays import Array
from core.utils.console import stderr
from core.utils.errors import CorruptFileError
from core.utils.files import StorageDirectory
from core.utils.hashing import hash_values


def compute_run_key(settings: Settings, inputs: Inputs) -> str:
    """Identify a run by its settings and the content of its files, but not by their paths."""
    values = migrations.get_identifying_settings(settings)
    return hash_values(
        {name: value for name, value in values.items() if name not in PATH_SETTINGS},
        inputs.dataset.get_fingerprint(settings.uses_documents),
        inputs.encoder_fingerprint,
    )


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    history: History
    refit_epoch_count: int
    weights: dict[str, Array]
    optimizer_state: dict[str, Array]
    best: ArrayArchive
    """The selected epoch's weights. After the last epoch, its calibration is the metadata."""


@dataclass(frozen=True)
class CheckpointFile:
    directory: StorageDirectory
    name: str

    def save_checkpoint(self, checkpoint: Checkpoint, run_key: str) -> None:
        archive = ArrayArchive(
            metadata={
                "format": migrations.FORMAT_VERSION,
                "run": run_key,
                "history": checkpoint.history,
                "refit_epoch_count": checkpoint.refit_epoch_count,
            }
        )
        archive.set_section("weights", ArrayArchive(checkpoint.weights))
        archive.set_section("optimizer", ArrayArchive(checkpoint.optimizer_state))
        archive.set_section("best", checkpoint.best)
        self.directory.write_archive(self.name, archive)

    def load_checkpoint(self, settings: Settings, run_key: str) -> Checkpoint | None:
        """Return None if the file is missing, corrupt or from another run."""
        try:
            archive = self.directory.read_archive(self.name)
        except CorruptFileError as error:
            stderr.print(f"{error} Training again from the first epoch.")
            return None
        if archive is None:
            return None
        if migrations.is_metric_redefined(get_selection_metric(settings), archive.metadata):
            stderr.print("The selection metric was redefined. Training again from the first epoch.")
            return None
        if archive.metadata["run"] != run_key:
            return None
        if migrations.has_obsolete_episodes(archive.metadata, settings):
            stderr.print("Resuming an earlier release's checkpoint, with this release's episodes.")
        archive = migrations.migrate_checkpoint(archive, settings.beta)
        return Checkpoint(
            history=archive.metadata["history"],
            refit_epoch_count=archive.metadata["refit_epoch_count"],
            weights=archive.get_section("weights").arrays,
            optimizer_state=archive.get_section("optimizer").arrays,
            best=archive.get_section("best"),
        )
