import ctypes
from types import SimpleNamespace

import pytest

from qe_core.base.atomic import write_atomically


def write_directory(destination, file_name, **options):
    with write_atomically(destination, directory=True, **options) as temporary_path:
        (temporary_path / file_name).touch()


def list_files(directory):
    return sorted(str(path.relative_to(directory)) for path in directory.rglob("*"))


def test_failed_write_keeps_previous_file(tmp_path):
    with write_atomically(tmp_path / "file") as temporary_path:
        temporary_path.write_text("first")
    with pytest.raises(ValueError, match="stop"), write_atomically(tmp_path / "file") as temporary_path:
        temporary_path.write_text("second")
        raise ValueError("stop")
    assert (list_files(tmp_path), (tmp_path / "file").read_text()) == (["file"], "first")


@pytest.mark.parametrize("has_exchange", [True, False])
def test_directory_is_replaced_whole(tmp_path, monkeypatch, has_exchange):
    if not has_exchange:
        libc = SimpleNamespace(renameat2=lambda *_: -1, renamex_np=lambda *_: -1)
        monkeypatch.setattr(ctypes, "CDLL", lambda _: libc)
    write_directory(tmp_path / "model", "old")
    write_directory(tmp_path / "model", "new")
    assert list_files(tmp_path) == ["model", "model/new"]


def test_existing_directory_is_kept_without_overwrite(tmp_path):
    write_directory(tmp_path / "cache", "first", overwrite=False)
    write_directory(tmp_path / "cache", "second", overwrite=False)
    assert list_files(tmp_path) == ["cache", "cache/first"]
