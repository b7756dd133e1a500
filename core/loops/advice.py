"""The evidence and the next action, in an operator's words."""

from plantwatch.core.loops.duty import Switching
from plantwatch.core.loops.findings import Findings
from plantwatch.core.loops.record import LoopRows
from plantwatch.core.loops.stiction import Standstill, Stiction
from plantwatch.core.loops.valve_fit import ValveFit

ADVICE = {
    "healthy": "Nothing to do.",
    "stiction": (
        "Confirm it with small output steps in manual, up and down, then have the valve's packing, actuator "
        "and positioner checked. Retuning will not cure it."
    ),
    "no response": (
        "Check first that the transmitter is alive and the line is in service. If they are, the valve is "
        "stuck: have it stroked and inspected."
    ),
    "oscillating": (
        "Put the loop in manual for a few periods. If the swing stops, lower the gain or lengthen the "
        "integral time; if it goes on, look upstream for a loop with the same period."
    ),
    "tuning": (
        "Lower the controller's gain; in a slowly swinging level, lengthen the integral time instead. "
        "If the swing goes on in manual, it comes from elsewhere after all."
    ),
    "disturbance": (
        "Look upstream for a loop or a machine with the same period, and leave this tuning alone. "
        "If the swing stops in manual, it is this loop's tuning after all."
    ),
    "on/off": (
        "Nothing to do if the process can bear this swing: on/off control cycles by design. A narrower "
        "switching band makes it smaller, at the cost of more starts."
    ),
    "set point": "Assess the master loop that writes this set point: the swing arrives through it.",
    "sluggish": (
        "Step-test the loop and retune it with more gain or a shorter integral time, unless it is meant to "
        "be slow, as the level of a surge tank is."
    ),
    "saturated": (
        "Check that the set point can be reached, that hand valves and bypasses stand as they should, and "
        "that the valve's size and the output limits suit this load. If the unit was off at those times, "
        "leave out its downtime."
    ),
    "manual": (
        "Ask the operators why the loop is not in automatic. If it is in automatic, the output is held at a "
        "limit or its tag is not live. If the unit was off at those times, leave out its downtime."
    ),
    "doubt": (
        "Assess a longer stretch, or make small output steps in manual, up and down: the measurement should "
        "follow each."
    ),
    "too little evidence": (
        "Check that the tags are live, and export a longer, uncompressed stretch with the loop in automatic."
    ),
}

DOUBTS = {
    "one step": "The output moves only once, which cannot tell stiction from dead time or a load step.",
    "wavering": "The loop wavers, with signs of a sticking valve that are too faint to be sure of.",
    "noise": "The output only jitters about one level, so the record cannot show that the valve follows it.",
}

_CAUSES = {
    "tuning": "The swings wax and wane, as when a loop rings: tuning is the likely cause.",
    "disturbance": "The swing keeps time and is slow for this controller: a disturbance is the likely cause.",
    "set point": "The set point swings with the same period.",
    None: "The record cannot tell tight tuning from a disturbance.",
}


def describe_stiction(stiction: Stiction, record: LoopRows) -> str:
    match stiction.proof:
        case ValveFit(improvement=improvement, band=band):
            return (
                f"A valve that sticks over about {band:.2g} units of output forecasts the measurement "
                f"{improvement:.0%} better than one that moves freely."
            )
        case Standstill(travel=travel, duration=duration):
            return (
                f"The output moved {travel:.3g} units one way over {_duration(duration, record)} "
                "while the measurement stayed where it was."
            )
    return "There is no sign of stiction."


def describe_oscillation(found: Findings) -> str:
    assert found.oscillation is not None
    period = _duration(found.oscillation.period * found.window.step, found.window)
    regularity = found.oscillation.regularity
    return f"The loop oscillates with a period of {period} (regularity {regularity:.1f}; above 1 is regular)."


def describe_switching(found: Switching, record: LoopRows) -> str:
    return (
        f"The output only switches between fixed positions, about every {_duration(found.period, record)}, "
        f"and the measurement swings by {found.swing:.2g}."
    )


def describe_cause(cause: str | None) -> str:
    return _CAUSES[cause]


def describe_pace(found: Findings) -> str:
    window, pace = found.window, found.pace
    if found.lingering < found.slowness:
        side = "below" if window.error.mean() > 0 else "above"
        return f"The measurement stays {side} the set point, by {abs(window.error.mean()):.3g} on average."
    fading, integral = (
        _duration(rows * window.step, window) for rows in (pace.fading_rows, pace.integral_rows)
    )
    return f"An error takes about {fading} to fade, against an integral time of about {integral}."


def _duration(length: float, record: LoopRows) -> str:
    units = (("d", 86_400), ("h", 3_600), ("min", 60), ("s", 1)) if record.timed else (("samples", 1),)
    unit, size = next((each for each in units if length >= 2 * each[1]), units[-1])
    return f"{length / size:,.0f} {unit}" if length >= 10 * size else f"{length / size:.2g} {unit}"
