import contextlib
from pathlib import Path

import numpy as np
import pytest

from plantwatch import InputError
from plantwatch.core.learning import files
from plantwatch.core.learning.files import read_model, write_model


@pytest.fixture
def path(tmp_path):
    write_model(tmp_path / "pump", "monitor", {"tags": ["Δp"]}, {"a/b": np.arange(3.0)})
    return tmp_path / "pump"


def test_a_failed_write_leaves_the_old_model_and_nothing_else(path):
    with pytest.raises(ValueError, match="pickle"):
        write_model(path, "monitor", {}, {"objects": np.array([None])})
    manifest, arrays, _ = read_model(path, "monitor")
    assert (manifest, list(arrays), list(arrays["a/b"])) == ({"tags": ["Δp"]}, ["a/b"], [0, 1, 2])
    assert list(path.parent.iterdir()) == [path]


def test_damage_anywhere_is_noticed_or_harmless(path):
    whole = path.read_bytes()
    for position in range(0, len(whole), 3):
        for damaged in (
            whole[:position],
            whole[:position] + bytes([whole[position] ^ 0x55]) + whole[position + 1 :],
        ):
            path.write_bytes(damaged)
            with contextlib.suppress(InputError):
                manifest, arrays, _ = read_model(path, "monitor")
                assert (manifest, list(arrays["a/b"])) == ({"tags": ["Δp"]}, [0, 1, 2])


@pytest.mark.parametrize("changed", [{"a/b": np.array([0, np.nan, 2])}, {"a/b": np.arange(2.0)}, {}])
def test_a_changed_array_in_a_sound_zip_file_is_refused(path, changed):
    with np.load(path) as archive:
        header = archive[files.HEADER]
    with path.open("wb") as file:
        np.savez(file, **changed, **{files.HEADER: header})
    with pytest.raises(InputError, match="checksum"):
        read_model(path, "monitor")


def test_a_file_says_which_format_it_has(path):
    first = next((Path(__file__).parents[1] / "store/format-0001/workspace/models").glob("*.npz"))
    assert (read_model(first, "monitor").format, read_model(path, "monitor").format) == (1, 2)


def test_each_refusal_names_its_cause(path, monkeypatch):
    with pytest.raises(InputError, match="kind"):
        read_model(path, "cascade")
    with pytest.raises(InputError, match="Cannot read"):
        read_model(path.with_name("absent"), "monitor")
    with pytest.raises(InputError, match="folder does not exist"):
        write_model(path.parent / "absent" / "pump", "monitor", {}, {})
    monkeypatch.setattr(files, "FORMAT", 0)
    with pytest.raises(InputError, match="newer"):
        read_model(path, "monitor")
    monkeypatch.setattr(files, "MOST_BYTES", 10)
    with pytest.raises(InputError, match="larger"):
        read_model(path, "monitor")
