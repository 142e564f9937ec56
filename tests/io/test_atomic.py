import pytest

from gpjax_mm.io.atomic import atomic_path, write_bytes


def test_a_failed_write_leaves_the_old_file_and_nothing_else(saved):
    path = saved("a.txt", "old")
    with pytest.raises(KeyboardInterrupt), atomic_path(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [(each, each.read_text()) for each in path.parent.iterdir()] == [(path, "old")]


def test_a_new_file_has_ordinary_permissions(saved, tmp_path):
    write_bytes(tmp_path / "new" / "a.txt", b"text")
    assert (tmp_path / "new" / "a.txt").stat().st_mode == saved("b.txt", "text").stat().st_mode
