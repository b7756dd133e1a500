"""What an expert has called normal raises nothing when it happens again, and blinds the model no further."""

import numpy as np
import pytest

from plantwatch import InputError, Monitor

TAGS, ONSET = 30, 500


def plant(rows, seed, lasting=0, size=0):
    """Tags that follow three loads. One of them jumps at the onset."""
    weights, random = np.random.default_rng(0).normal(size=(3, TAGS)), np.random.default_rng(seed)
    values = random.normal(size=(rows, 3)) @ weights + 0.5 * random.normal(size=(rows, TAGS))
    values[ONSET : ONSET + lasting, 1] += size
    return values


@pytest.fixture(scope="module")
def first():
    return Monitor().fit(plant(20_000, 1))


def taught(first, run, **options):
    (event,) = first.events(run)
    is_vouched = np.arange(event.end + 1) >= event.start
    labels = ["normal", np.where(is_vouched, "normal", None)]
    return Monitor().fit(
        [plant(20_000, 1), run[: event.end + 1]], labels, confirmed=[False, is_vouched], **options
    )


@pytest.mark.parametrize("same_normal", [False, True])
@pytest.mark.parametrize("lasting", [5, 100])
def test_it_does_not_recur_but_a_far_greater_one_does(first, lasting, same_normal):
    monitor = taught(first, plant(900, 2, lasting, 20), previous=first, same_normal=same_normal)
    assert [monitor.events(plant(900, seed, lasting, 20)) for seed in range(2, 8)] == [[]] * 6
    assert monitor.events(plant(900, 3, lasting, 200))
    assert first.events(plant(900, 3, lasting, 20))


def test_a_blip_does_not_hide_a_creep_of_its_size(first):
    monitor, creeping = taught(first, plant(900, 2, 3, 20), previous=first, same_normal=True), plant(1500, 3)
    creeping[:, 1] += np.linspace(-10, 20, 1500).clip(0)
    assert monitor.events(creeping)


def test_a_rest_is_no_longer_frozen(first, tmp_path):
    def resting(seed):
        values = plant(900, seed)
        values[ONSET : ONSET + 100, 1] = 0
        return values

    taught(first, resting(2), previous=first, same_normal=True).save(tmp_path / "model")
    assert Monitor.load(tmp_path / "model").events(resting(3)) == []


def test_only_a_monitor_of_the_same_tags_and_with_its_report_can_lend_its_normal(first):
    with pytest.raises(InputError, match="same method and tags"):
        Monitor().fit(plant(200, 2)[:, :5], previous=first, same_normal=True)
    for key in ("trial", "rows", "unwatched"):
        lacking = first.renamed({})
        del lacking.report[key]
        with pytest.raises(InputError, match="whole report"):
            Monitor().fit(plant(200, 2), previous=lacking, same_normal=True)
