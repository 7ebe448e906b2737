"""Long lists come a page at a time."""

from pydantic import BaseModel, Field


class Paging(BaseModel):
    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, lt=2**31)


class Page(BaseModel):
    total: int = Field(description="How many match, on all pages.")
    limit: int
    offset: int
