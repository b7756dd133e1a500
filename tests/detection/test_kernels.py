"""The compiled loops, each against its definition."""

import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from plantwatch.core.detection.scoring.changes import evidence_of, summed_evidence
from plantwatch.core.detection.scoring.features import LONG_GAIN, QUIETEST, Statistics
from plantwatch.core.detection.scoring.lof import Lof
from plantwatch.core.detection.scoring.sparse import Sparse
from plantwatch.core.detection.scoring.windows import Windows
from support.kernels import layouts_compiled


@pytest.mark.parametrize("seed", range(8))
def test_windows_give_the_means_of_the_latest_rows_however_these_are_pushed(seed):
    random = np.random.default_rng(seed)
    lengths, values = [1, *random.integers(2, 40, 2).tolist()], random.normal(size=(150, 5))
    windows, whole = Windows.start(lengths, 5, past=2), np.vstack([np.full((40, 5), 2), values])
    means = np.vstack([windows.push(part) for part in np.split(values, np.sort(random.integers(0, 150, 9)))])
    expected = [[whole[end - rows : end].mean(axis=0) for rows in lengths] for end in range(41, 191)]
    np.testing.assert_allclose(means, expected, atol=1e-12)


def test_a_huge_value_leaves_no_trace_in_a_window():
    values = np.full((40, 1), 0.1)
    values[5] = 1e60
    np.testing.assert_allclose(Windows.start([12], 1).push(values)[17:], 0.1)


@pytest.mark.parametrize("rows", [0, 1, 3, 4, 9])
def test_a_sparse_product_is_the_dense_one(rows):
    random = np.random.default_rng(rows)
    short, long = (random.normal(size=(n, 7)) * (random.random((n, 7)) < 0.3) for n in (4, 12))
    values = random.normal(size=(12, rows)).T
    expected = np.hstack([values[:, :4] @ short, values @ long])
    np.testing.assert_allclose(Sparse.of(short, long).applied(values), expected, atol=1e-12)


def test_weights_beyond_a_row_are_an_error_and_no_crash():
    with pytest.raises(IndexError):
        Sparse.of(np.eye(5)).applied(np.ones((1, 4)))


@pytest.mark.parametrize("seed", range(8))
def test_the_nearest_points_are_found_among_repeated_ones_and_from_afar(seed):
    random = np.random.default_rng(seed)
    points = random.normal(size=(random.integers(6, 300), 3)).round(seed % 3) * (seed != 7)
    queries = np.vstack([points[:5], random.normal(size=(20, 3)), 1e4 * random.normal(size=(5, 3))])
    nearest, distances = Lof.fit(points, 5, floor=0.25)._nearest(queries, 5)
    assert all(len(set(row)) == 5 for row in nearest.tolist())
    np.testing.assert_allclose(np.sort(distances), np.sort(cdist(queries, points))[:, :5], atol=1e-7)


def test_the_evidence_of_a_thousand_tags_that_jump_stays_finite():
    contrasts = np.random.default_rng(0).normal(size=(4, 4000)) * [[0.1], [1], [50], [1e40]]
    np.testing.assert_allclose(summed_evidence(contrasts), np.abs(evidence_of(contrasts)).sum(axis=1))


def test_features_are_compressed_means_spreads_and_energies():
    means = np.random.default_rng(0).normal(size=(3, 4, 6)) * [[[1e-3]], [[1]], [[1e3]]]
    energies = means**2 + 2
    moves = np.arcsinh([means[:, 0], means[:, 1], LONG_GAIN * means[:, 3]])
    sizes = np.log(np.array([np.full((3, 6), 2), energies[:, 2], energies[:, 3]]) + QUIETEST)
    expected = np.hstack([*moves, *sizes[:2], LONG_GAIN * sizes[2]])
    np.testing.assert_allclose(Statistics(means, energies).features(), expected, atol=2e-3)


def test_no_kind_of_input_makes_a_kernel_compile_a_second_time(tmp_path):
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        layouts = fresh.submit(layouts_compiled, tmp_path).result()
    assert len(layouts) > 15
    assert {name: each for name, each in layouts.items() if len(each) != 1} == {}


@pytest.mark.parametrize("damage", ["emptied", "cut short", "disk full"])
def test_kernels_run_whatever_has_become_of_their_files(tmp_path, damage):
    def run(first=""):
        imports = "import numpy; from plantwatch.core.detection.scoring import changes; "
        script = f"{imports}{first}print(changes.summed_evidence(numpy.full((1, 2), numpy.e))[0].round())"
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_DEBUG_CACHE": "1"}
        return subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)

    if damage == "disk full":
        pytest.importorskip("resource")
        assert run("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1)); ").endswith("2.0\n")
        return
    run()
    for file in tmp_path.rglob("*.nbi" if damage == "emptied" else "*.nbc"):
        file.write_bytes(file.read_bytes()[: 0 if damage == "emptied" else 100])
    assert run().endswith("2.0\n")
    assert "data loaded" in run()


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME moves the user's cache on Linux")
@pytest.mark.parametrize(("chosen", "expected"), [("", "cache/plantwatch"), ("chosen", "chosen")])
def test_machine_code_is_kept_outside_the_package_and_numbas_setting_stays(tmp_path, chosen, expected):
    script = (
        "import numba, numpy; from plantwatch.core.detection.scoring import changes; "
        "changes.summed_evidence(numpy.ones((1, 2))); print(numba.config.CACHE_DIR)"
    )
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "NUMBA_CACHE_DIR": chosen}
    setting = subprocess.check_output(
        [sys.executable, "-c", script], env=environment, cwd=tmp_path, text=True
    )
    assert setting.strip() == chosen
    assert {file.parents[1] for file in tmp_path.rglob("*.nbi")} == {tmp_path / expected}


def test_numba_is_imported_only_to_score():
    check = "import sys, plantwatch.app; from plantwatch import Monitor; sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
