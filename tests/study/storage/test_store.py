import shutil

import pytest

from core.utils.errors import CorruptFileError
from study.storage.store import Store


@pytest.mark.parametrize("name", ["store.json", "optuna.db"])
@pytest.mark.parametrize("kept_fraction", [0, 0.5])
def test_a_truncated_file_is_named_and_left_as_it_is(finished_store, tmp_path, name, kept_fraction):
    for file_name in ("store.json", "optuna.db"):
        shutil.copy(finished_store / file_name, tmp_path)
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content := content[: int(kept_fraction * len(content))])
    for operation in (Store(tmp_path).list_studies, Store(tmp_path).create_if_missing):
        with pytest.raises(CorruptFileError, match=f"{name} is damaged"):
            operation()
    assert (tmp_path / name).read_bytes() == content
