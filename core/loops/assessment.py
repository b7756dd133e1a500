"""Says why a control loop performs badly, from its measurement and its output alone."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from plantwatch.core.loops import advice
from plantwatch.core.loops.controller import find_standing
from plantwatch.core.loops.duty import find_downtime, find_switching
from plantwatch.core.loops.findings import Findings, examine, typical
from plantwatch.core.loops.indices import harris_index
from plantwatch.core.loops.naming import LoopTags
from plantwatch.core.loops.record import FEWEST_ROWS, LoopRows, read_record
from plantwatch.core.loops.stiction import Standstill, Stiction, find_dead_response

VERDICTS = ("healthy", "too little evidence", "manual", "sluggish", "saturated", "oscillating", "stiction")
"""From best to worst."""

PLOT_ROWS = 2_000


@dataclass(frozen=True)
class Assessment:
    """Plain data: `dataclasses.asdict` of it is valid JSON."""

    verdict: str
    """One of `VERDICTS`."""
    evidence: list[str]
    """Sentences, the deciding one first."""
    advice: str
    severity: float
    """0 to 1, higher is worse. Orders loops by verdict, and within a verdict by how marked it is."""
    cause: str | None
    """Of an oscillating loop, where the record tells: "tuning", "disturbance" or "set point"."""
    indices: dict[str, float]
    """The figures that could be measured; docs/loops.md lists them."""
    plot: dict[str, list[float]] = field(repr=False)
    """The stretch that shows the verdict: "row" (positions in the frame), "pv", "op" and, if known, "sp".
    "stuck" holds the first and last row of a standstill, where that is the evidence."""


def assess_loop(frame: pd.DataFrame, pv: Hashable, op: Hashable, sp: Hashable | None = None) -> Assessment:
    """Assess the loop whose measurement, controller output and set point are these columns of `frame`.

    Rows are in time order, or have a DatetimeIndex. NaN marks a bad value. Units and the direction of the
    controller do not matter.
    """
    return _Case(read_record(frame, pv, op, sp)).assess()


def rank_loops(frame: pd.DataFrame, loops: Iterable[LoopTags]) -> list[tuple[LoopTags, Assessment]]:
    """Each loop with its assessment, worst first."""
    assessed = [(loop, assess_loop(frame, loop.pv, loop.op, loop.sp)) for loop in loops]
    return sorted(assessed, key=lambda pair: -pair[1].severity)


class _Case:
    """Goes through the questions in order, and gathers indices on the way."""

    def __init__(self, record: LoopRows) -> None:
        self.record = record
        self.good = np.isfinite(record.pv)
        self.indices: dict[str, float] = {"rows": int(self.good.sum())}
        self.remarks: list[str] = []

    def assess(self) -> Assessment:
        record, good = self.record, self.good
        if good.sum() < FEWEST_ROWS:
            return self._unsure(
                f"Only {good.sum()} rows have a measurement and an output; {FEWEST_ROWS} are needed."
            )
        if np.ptp(record.pv[good]) == 0:
            stiction = find_dead_response(record)
            if stiction.strength > 1:
                return self._sticking(stiction, record)
            return self._unsure("The measurement never changes.")

        off = find_downtime(record)
        if off.any() and (good & ~off).sum() >= FEWEST_ROWS:
            self.indices["off"] = float(off[good].mean())
            self.remarks.append(
                f"For {off[good].mean():.0%} of the time the output was parked or had no effect, as when the "
                "unit is off or starting up. Only the running time is judged."
            )
            record, good = self.record, self.good = record.without(off), good & ~off
        if switching := find_switching(record):
            self.indices["period_s" if record.timed else "period_rows"] = switching.period
            evidence = [advice.describe_switching(switching, record)]
            first = int(np.argmax(good))
            shown = record.part(first, min(first + PLOT_ROWS, len(record)))
            return self._close("oscillating", 0, evidence, shown, cause="tuning", action="on/off")

        standing = find_standing(record)
        at_limit = standing.low | standing.high
        low, high, held = (
            float(mask[good].mean()) for mask in (standing.low, standing.high, standing.held & ~at_limit)
        )
        self.indices |= {"at_low_limit": low, "at_high_limit": high, "held": held}
        if held > 0.5:
            return self._close("manual", held, [f"The output stands still for {held:.0%} of the time."])
        if held > 0.1:
            self.remarks.append(f"The output stands still for {held:.0%} of the time, which is left out.")
        if max(low, high) > 0.5:
            return self._saturated(low, high)

        if frozen := standing.frozen[good].mean():
            remark = f"The measurement is frozen for {frozen:.0%} of the time, while the output works on."
            if frozen > 0.5:
                return self._unsure(remark)
            self.remarks.append(remark)

        windows = record.windows(good & ~standing.held & ~standing.frozen)
        zooms = [found for zoom in windows if (found := [examine(w) for w in zoom if np.ptp(w.error) > 0])]
        if not zooms:
            if low + high > 0.25:
                return self._saturated(low, high)
            return self._unsure(f"No unbroken stretch of {FEWEST_ROWS} rows shows the loop at work.")
        return self._diagnose(zooms, low, high)

    def _diagnose(self, zooms: list[list[Findings]], low: float, high: float) -> Assessment:
        sticky = typical(zooms, lambda found: found.stiction.strength)
        swinging = typical(zooms, lambda found: found.swing)
        slow = typical(zooms[-1:], lambda found: found.slowness)
        self._note_indices(zooms[0], sticky, swinging)

        if swinging.bangs:
            evidence = [advice.describe_oscillation(swinging), "The output swings from limit to limit."]
            return self._close("oscillating", 1, evidence, swinging.window, cause="tuning")
        if low + high > 0.25:
            return self._saturated(low, high)
        if sticky.stiction.strength > 1:
            if swinging.swing:
                self.remarks.insert(0, advice.describe_oscillation(swinging))
            return self._sticking(sticky.stiction, sticky.window)
        if swinging.swing:
            cause = swinging.cause
            evidence = [advice.describe_oscillation(swinging), advice.describe_cause(cause)]
            return self._close("oscillating", swinging.swing, evidence, swinging.window, cause=cause)
        if slow.slowness > 1:
            return self._close("sluggish", 1 - 1 / slow.slowness, [advice.describe_pace(slow)], slow.window)
        if slow.too_short:
            return self._unsure("The error changes too slowly to be judged on a record of this length.")
        if doubt := (doubted := typical(zooms, lambda found: bool(found.doubt))).doubt:
            evidence = [advice.DOUBTS[doubt]]
            return self._close("too little evidence", 0.5, evidence, doubted.window, action="doubt")
        evidence = ["There is no sign of stiction, of a sustained oscillation or of a lingering error."]
        if sticky.window.coarse:
            self.remarks.append(
                "The measurement is recorded in coarse steps, which can hide slight stiction."
            )
        if not self.record.has_sp:
            self.remarks.append("Without the set point, a steady offset cannot be seen.")
        return self._close("healthy", max(0, sticky.stiction.strength), evidence, sticky.window)

    def _note_indices(self, finest: list[Findings], sticky: Findings, swinging: Findings) -> None:
        harris = [harris_index(found.window.error) for found in finest]
        if np.isfinite(harris).any():
            self.indices["harris"] = float(np.nanmedian(harris))
        self.indices["error_std"] = float(np.nanstd(self.record.error))
        self.indices["stiction"] = float(max(0, sticky.stiction.strength))
        if swinging.swing and swinging.oscillation:
            key = "period_s" if self.record.timed else "period_rows"
            self.indices[key] = swinging.oscillation.period * swinging.window.step
            self.indices["regularity"] = swinging.oscillation.regularity

    def _unsure(self, reason: str) -> Assessment:
        return self._close("too little evidence", 0, [reason])

    def _saturated(self, low: float, high: float) -> Assessment:
        evidence = [
            f"The output is at its {side} value, {extreme(self.record.op):.4g}, for {share:.0%} of the time."
            for side, extreme, share in (("highest", np.nanmax, high), ("lowest", np.nanmin, low))
            if share > 0.05
        ]
        return self._close("saturated", low + high, evidence)

    def _sticking(self, stiction: Stiction, shown: LoopRows) -> Assessment:
        evidence = [advice.describe_stiction(stiction, shown)]
        frozen = np.nanmin(shown.pv) == np.nanmax(shown.pv)
        action = "no response" if frozen else None
        result = self._close("stiction", 1 - 1 / stiction.strength, evidence, shown, action=action)
        if isinstance(stiction.proof, Standstill):
            result.plot["stuck"] = [stiction.proof.first, stiction.proof.last]
        return result

    def _close(
        self,
        verdict: str,
        degree: float,
        evidence: list[str],
        shown: LoopRows | None = None,
        *,
        cause: str | None = None,
        action: str | None = None,
    ) -> Assessment:
        severity = float(VERDICTS.index(verdict) + min(degree, 0.999)) / len(VERDICTS)
        words = advice.ADVICE[action or cause or verdict]
        return Assessment(
            verdict,
            evidence + self.remarks,
            words,
            severity,
            cause,
            self.indices,
            _plot(shown or self.record),
        )


def _plot(record: LoopRows) -> dict[str, list[float]]:
    rows = np.flatnonzero(np.isfinite(record.pv))
    rows = rows[:: max(1, -(-len(rows) // PLOT_ROWS))]
    names = ("pv", "op", "sp") if record.has_sp else ("pv", "op")
    return {"row": record.positions[rows].astype(int).tolist()} | {
        name: record.values[rows, column].tolist() for column, name in enumerate(names)
    }
