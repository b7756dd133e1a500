"""Local clock times, and clocks that show an hour twice."""

from datetime import tzinfo

import numpy as np
import pandas as pd

from plantwatch.core.errors import InputError
from plantwatch.core.tables.options import OptionNeeded
from plantwatch.core.tables.times import DAY, HOUR, NO_TIME, Ints, shown, typical_step


def to_utc(times: Ints, rows: Ints, zone: str | tzinfo) -> Ints:
    """Local times of one series, oldest first, in UTC. The rows' order tells a repeated hour apart."""
    local = pd.DatetimeIndex(times.view("datetime64[us]"))
    one, other = (
        local.tz_localize(zone, ambiguous=np.full(len(times), summer), nonexistent="NaT").asi8
        for summer in (True, False)
    )
    early, late = np.minimum(one, other), np.maximum(one, other)
    if (skipped := early == NO_TIME).any():
        at = np.argmax(skipped)
        raise OptionNeeded(
            f"Row {rows[at]}: {shown(times[at])} does not exist in {zone}, where the clock went forward. "
            "A logger that ignores summer time needs a fixed zone, such as Etc/GMT-1 for UTC+1.",
            "zone",
        )
    twice = np.flatnonzero(early != late)
    nights = times[twice] // DAY
    for night in np.unique(nights):
        hour = twice[nights == night]
        steps = np.diff(times[hour])
        if (steps < 0).any():
            second = np.arange(len(hour)) > np.argmin(steps)
        elif (steps == 0).any():  # sorted by clock time, or hourly
            second = np.r_[False, steps == 0]
        else:  # One pass only. The later reading never shows a value before its time.
            second = np.full(len(hour), hour[-1] < len(times) - 1)
        early[hour[second]] = late[hour[second]]
    return early


def refuse_half_days(times: Ints, rows: Ints) -> None:
    """Refuse one series, oldest first, that jumps as a 12-hour clock does."""
    hours = times // HOUR % 24
    if len(times) < 3 or hours.min() < 1 or hours.max() > 12:
        return
    steps = np.diff(times)
    slack = min(max(3 * (typical_step(times) or 0), 3 * HOUR), 9 * HOUR)
    # After noon it falls back by half a day. At midnight, from 11:59 to 12:00, it skips a whole one.
    noon = (steps < 0) & (steps + 12 * HOUR <= slack) & (times[1:] // DAY == times[:-1] // DAY)
    midnight = (hours[1:] == 12) & (hours[:-1] < 12) & (steps > DAY) & (steps - DAY <= slack)
    # Sorted, every time of a whole day comes twice.
    twice = (steps == 0) & (0.4 < np.mean(steps == 0) < 0.6) & (len(np.unique(hours)) == 12)
    if (wraps := noon | (midnight & (np.median(steps) < DAY / 2)) | twice).any():
        at = np.argmax(wraps) + 1
        raise InputError(
            f"Row {rows[at]}: {shown(times[at])} follows {shown(times[at - 1])}, as on a 12-hour clock "
            "without AM and PM. Export the times with those, or with 24 hours."
        )


def refuse_repeated_hour(times: Ints, rows: Ints) -> None:
    """Ask for the zone if one series, oldest first, runs twice through an hour of a clock-change night."""
    steps = np.diff(times)
    back = np.flatnonzero((steps <= 0) & (steps >= -HOUR)) + 1
    if not len(back):
        return
    when = pd.DatetimeIndex(times[back].view("datetime64[us]"))
    night = ((when.day_of_week == 6) & (when.hour <= 3)) | (when.day_of_week.isin((3, 5)) & (when.hour == 23))
    night &= when.month.isin((2, 3, 4, 9, 10, 11))
    usual = np.median(steps[steps > 0]) if (steps > 0).any() else 0
    jumped = -steps[back - 1] >= max(HOUR / 2 - usual, 1)
    # Sorted by clock time, the hour shows as stamps that come twice there, and hardly anywhere else.
    doubled = night.mean() > 0.5 and 0 < usual <= HOUR and night.sum() >= 0.8 * HOUR / usual
    doubled = doubled and np.ptp(times[back[night]] % DAY) < HOUR
    if (found := night & (jumped | bool(doubled))).any():
        at = back[np.argmax(found)]
        raise OptionNeeded(
            f"Row {rows[at]}: the hour from {shown(times[at] // HOUR * HOUR)[:16]} is repeated, as when "
            "summer time ends. The plant's time zone, such as Europe/Berlin, tells the two apart.",
            "zone",
        )
