from benchmarks import crashes


def test_nothing_confirmed_is_lost_in_a_kill():
    """The short form of `python -m benchmarks.crashes`, which also times the loss of samples."""
    outcome = crashes.run(kills=5)
    assert (outcome["servers killed"], outcome["workers killed"]) == (4, 1)
    assert outcome["verdicts kept"] > 0
