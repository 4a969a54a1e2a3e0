from core.utils.temporary import create_locked_directory


def test_only_unlocked_staging_directories_are_deleted(tmp_path):
    for name in (".partial-stale/model", ".partial_results/table", "other/model"):
        (tmp_path / name).mkdir(parents=True)
    with (
        create_locked_directory(tmp_path, ".partial") as first,
        create_locked_directory(tmp_path, ".partial") as second,
    ):
        assert first.is_dir() and second.is_dir()
    assert {path.name for path in tmp_path.iterdir()} == {".partial_results", "other"}
