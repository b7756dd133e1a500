from math import inf, nan

import numpy as np
import pytest

from plantwatch import InputError
from plantwatch.core.service.plants import settings


@pytest.mark.parametrize(
    ("setting", "good", "bad", "words"),
    [
        (settings.PeriodS, [0.001, np.int64(60)], [0], "period"),
        (settings.WindowRows, [2, 50.0, 10_000], [1, 2.5, 10_001], "k must"),
        (settings.LimitPercent, [0.5, 100], [0, 101], "Li must"),
        (settings.FalseEventsPerWeek, [0.1, 1000], [0, 1001], "alert budget"),
        (settings.RetentionDays, [1, 36_500], [0.5, 36_501], "retention"),
        (settings.StoppedBelow, [-5, 0], [], "stopped"),
    ],
)
def test_a_setting_takes_its_range_and_names_itself_beyond_it(setting, good, bad, words):
    assert [settings.checked(setting, value) for value in good] == good
    for value in (*bad, None, nan, inf, "soon"):
        with pytest.raises(InputError, match=words):
            settings.checked(setting, value)
