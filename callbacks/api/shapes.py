"""What all of the API's models share. The description names each without its "Api"."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from plantwatch.components.shared.formats import local_time

Mode = Literal["live", "simulation", "replay", "backtest"]
Id = Annotated[int, Field(gt=0, lt=2**31)]
Words = Annotated[str, Field(max_length=4000)]
"""Having a limit, it also refuses half a surrogate pair, which no database takes."""


class ApiAnswer(BaseModel):
    model_config = ConfigDict(defer_build=True, from_attributes=True, serialize_by_alias=True)


class ApiRequest(BaseModel):
    """A misspelt field is refused, and not passed over."""

    model_config = ConfigDict(defer_build=True, extra="forbid", allow_inf_nan=False)


class ApiProblem(ApiAnswer):
    error: str
    warnings: list[str] = Field(description="With status 409: repeat the request with these as `confirmed`.")


class ApiPaging(ApiRequest):
    plant_id: Id | None = None
    since: AwareDatetime | None = Field(None, description="Leaves out what was over before this time.")
    after: int = Field(0, ge=0, lt=2**31, description="The `next` of an earlier answer.")
    limit: int = Field(100, ge=1, le=1000)


class ApiPage(ApiAnswer):
    next: int
    more: bool = Field(description="Whether a further page is there now.")


def paged(ids: Sequence[int], query: ApiPaging) -> dict[str, Any]:
    """An `ApiPage`'s fields, from the ids of up to one more than the limit."""
    return {"next": [query.after, *ids[: query.limit]][-1], "more": len(ids) > query.limit}


def instant(seconds: float) -> datetime:
    return local_time(seconds, "UTC")


def instant_if(seconds: float | None) -> datetime | None:
    return None if seconds is None else instant(seconds)


def seconds_if(moment: datetime | None) -> float | None:
    return moment.timestamp() if moment else None
