"""What the diagnosis of the reactor's controller looks at: the paper's features, and windowed ones."""

from plantwatch.core.learning.terms import Term, correlation, sequence_of, slope
from plantwatch.core.simulators.nmpc import SET_POINTS

WINDOWS = (20, 80, 250)
_LEAST_DUTY_MOVE = 1e-3  # K; below this q rests on its limit
_LEAST_FLOW_MOVE = 0.1  # 1/h
_INPUTS = ("F", "q")
_ERRORS = ("CB_error", "T_error", "CA_error", "Tk_error")
_ITAE: list[Term] = [
    ("ramp", ("abs", ("minus", tag, float(set_point))), 5)
    for tag, set_point in zip(("CB", "T"), SET_POINTS, strict=True)
]


def paper_terms() -> list[Term]:
    """Both inputs at lags 0 to 2, and the ITAE and prediction error of both controlled variables."""
    return [*(("lag", tag, lag) for tag in _INPUTS for lag in range(3)), *_ITAE, *_ERRORS[:2]]


def sequence_terms() -> list[Term]:
    """The paper's input to its GRU: the same signals over the last rows."""
    return sequence_of([*_INPUTS, *_ITAE, *_ERRORS[:2]])


def windowed_terms(flow_meter: bool) -> list[Term]:
    """Statistics of the recent past that separate the faults."""
    terms: list[Term] = [*_INPUTS, "CAin_estimate"]
    for rows in WINDOWS:
        terms += _model_terms(rows) + _tuning_terms(rows) + _valve_terms(rows)
    if flow_meter:
        gap = ("over", ("minus", "F_meter", "F"), "F")
        terms += [("asinh", ("times", ("mean", ("abs", gap), rows), 100)) for rows in (5, *WINDOWS)]
        small_moves = ("within", ("change", "F", 1), 4)
        terms += [slope(("minus", "F_meter", "F"), small_moves, rows, _LEAST_FLOW_MOVE) for rows in WINDOWS]
    return terms


def _model_terms(rows: int) -> list[Term]:
    """A wrong model leaves lasting prediction errors, and their pattern tells which parameter is wrong."""
    return [("mean", tag, rows) for tag in (*_ERRORS, "CB", "T", "CAin_estimate")]


def _tuning_terms(rows: int) -> list[Term]:
    """Short horizons change where the inputs rest and how they answer a prediction error."""
    terms: list[Term] = []
    for tag in _INPUTS:
        move = ("change", tag, 1)
        terms += [("mean", tag, rows), ("spread", tag, rows), ("mean", ("abs", move), rows)]
    flow_move, duty_move = ("change", "F", 1), ("change", "q", 1)
    predicted_b, predicted_temperature = ("minus", "CB", "CB_error"), ("minus", "T", "T_error")
    return [
        *terms,
        *(slope(flow_move, ("lag", error, 1), rows) for error in _ERRORS[:2]),
        correlation(flow_move, ("lag", ("change", "CAin_estimate", 1), 1), rows),
        slope(duty_move, ("lag", duty_move, 1), rows, _LEAST_DUTY_MOVE),
        slope(predicted_b, ("lag", duty_move, 1), rows, _LEAST_DUTY_MOVE),
        slope(predicted_temperature, duty_move, rows, _LEAST_DUTY_MOVE),
        slope(duty_move, ("lag", predicted_temperature, 1), rows),
    ]


def _valve_terms(rows: int) -> list[Term]:
    """A stuck valve ignores small moves, so CA's prediction errs by what the model expected of them."""
    move = ("change", "F", 1)
    small_moves = [("within", move, band) for band in (4, 8, 16)]
    return [
        ("spread", "CA_error", rows),
        ("spread", "CB_error", rows),
        correlation("CA_error", ("lag", "CA_error", 1), rows),
        *(slope("CA_error", ("ramp", moves, 3), rows, _LEAST_FLOW_MOVE) for moves in (move, *small_moves)),
    ]
