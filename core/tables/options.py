"""What a user can correct about the way a file is read."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, get_args
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, FiniteFloat, StrictBool, ValidationError

from plantwatch.core.errors import InputError

Decimal = Literal[".", ","]
Layout = Literal["wide", "long", "pairs", "transposed"]
Duplicates = Literal["first", "last", "spread"]
CHOICES: dict[str, tuple[Any, ...]] = {
    "day_first": (True, False),
    "hold": (True, False),
    "decimal": get_args(Decimal),
    "layout": get_args(Layout),
    "duplicates": get_args(Duplicates),
}


class OptionNeeded(InputError):
    """Input that the named field of `ReadOptions` settles, with the values to offer if there are few."""

    def __init__(self, problem: str, option: str = "", choices: Sequence[Any] = ()) -> None:
        self.problem, self.option = problem, option
        self.choices = list(choices or CHOICES.get(option, ()))
        super().__init__(problem, option, self.choices)

    def __str__(self) -> str:
        offer = " to " + " or ".join(map(repr, self.choices[:8])) if self.choices else ""
        return f"{self.problem} Set the option {self.option}{offer}."


def _encoding(name: str) -> str:
    try:
        "".encode(name or "utf-8")
    except LookupError:
        raise ValueError(name) from None
    return name


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, OSError):
        raise ValueError(name) from None
    return name


class ReadOptions(BaseModel):
    """None means: work it out from the file. Rows count from 1, as in an editor or a spreadsheet.

    A field's description is what a user is told that a refused value is not.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    sheet: str | None = None
    encoding: Annotated[str, AfterValidator(_encoding)] | None = Field(None, description="an encoding")
    delimiter: str | None = Field(None, pattern=r"^[\x00-\x7f]$", description="one plain character")
    """A space stands for any run of white space."""
    decimal: Decimal | None = None
    header_row: int | None = Field(None, ge=0, description="a row from 1, or 0 for no header")
    layout: Layout | None = None
    time_column: str | None = None
    """"" keeps the rows in file order, without times."""
    day_first: StrictBool | None = None
    year_first: StrictBool = Field(False, description="true or false")
    """For dates such as 26/03/12."""
    zone: Annotated[str, AfterValidator(_zone)] | None = Field(
        None, description="a time zone such as Europe/Berlin"
    )
    """The zone of times that name none, and the zone of the result."""
    tag_column: str | None = None
    value_column: str | None = None
    quality_column: str | None = None
    """"" ignores quality."""
    good_quality: list[str] = Field([], description="a list of qualities")
    label_column: str | None = None
    """"" reads columns that look like labels as tags."""
    states: dict[str, FiniteFloat] = Field({}, description="a number for each state word")
    missing: list[FiniteFloat] = Field([], description="a list of numbers")
    """Those that stand for a missing value."""
    units: dict[str, str] = Field({}, description="a unit for each tag")
    drop: list[str] = Field([], description="a list of tags")
    keep: list[str] = Field([], description="a list of columns")
    """Those that are tags, whatever they look like."""
    duplicates: Duplicates | None = None
    """What becomes of rows with one time and different values."""
    hold: StrictBool | None = None
    """Whether a tag keeps its last value where it was not logged."""
    period_s: float | None = Field(None, ge=1e-6, le=1e9, description="a period in seconds")
    """Put the rows on a grid of this period. For a file without times, the period of its rows."""
    skip_bad_rows: StrictBool = Field(False, description="true or false")

    def __init__(self, /, **options: Any) -> None:
        try:
            super().__init__(**options)
        except ValidationError as error:
            name, known = str(error.errors()[0]["loc"][0]), ReadOptions.model_fields
            if name not in known:
                problem = f"There is no option {name!r}. The options are: {', '.join(known)}."
                raise InputError(problem) from None
            wanted = known[name].description or ("a choice" if name in CHOICES else "a name")
            raise OptionNeeded(f"{options[name]!r:.200} is not {wanted}.", name) from None

    def with_day_first(self, day_first: bool | None) -> "ReadOptions":
        return self.model_copy(update={"day_first": day_first})
