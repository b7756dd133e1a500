"""What a plant's numeric settings may be, whether they are typed in or come in an archive."""

from typing import Annotated, Any

from pydantic import Field, StrictFloat, TypeAdapter, ValidationError

from plantwatch.core.errors import InputError

LONGEST_WINDOW = 10_000
LONGEST_RETENTION_DAYS = 36_500

# Each description is what a user is told of a value that does not fit.
PeriodS = Annotated[
    StrictFloat,
    Field(gt=0, allow_inf_nan=False, description="The period must be a number of seconds above 0."),
]
WindowRows = Annotated[
    int,
    Field(
        ge=2,
        le=LONGEST_WINDOW,
        description=f"k must be a whole number of samples from 2 to {LONGEST_WINDOW:,}.",
    ),
]
LimitPercent = Annotated[
    StrictFloat, Field(gt=0, le=100, description="Li must be a percentage above 0 and at most 100.")
]
FalseEventsPerWeek = Annotated[
    StrictFloat,
    Field(
        gt=0, le=1000, description="The alert budget must be above 0 and at most 1,000 false events a week."
    ),
]
RetentionDays = Annotated[
    StrictFloat,
    Field(
        ge=1,
        le=LONGEST_RETENTION_DAYS,
        description=f"The retention must be from 1 to {LONGEST_RETENTION_DAYS:,} days.",
    ),
]
StoppedBelow = Annotated[
    StrictFloat, Field(allow_inf_nan=False, description="Give the limit below which the plant is stopped.")
]


def checked(setting: Any, value: object) -> Any:
    """The value as one of the settings above, or else an InputError."""
    adapter = TypeAdapter(setting)
    try:
        return adapter.validate_python(value)
    except ValidationError:
        raise InputError(adapter.json_schema()["description"]) from None
