"""Annotations for numbers with a range, which a config is checked against."""

from typing import Annotated

from pydantic import Field

Count = Annotated[int, Field(ge=1)]
Index = Annotated[int, Field(ge=0)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Probability = Annotated[float, Field(ge=0, le=1)]
BelowOne = Annotated[float, Field(ge=0, lt=1)]
