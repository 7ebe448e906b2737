"""Signing in, for the web pages and their event streams, which cannot send a header."""

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import BaseModel, Field

from app.api.access import COOKIE, SESSION_SECONDS, Level
from app.api.service import Served

router = APIRouter(prefix="/session", tags=["session"])


class SignIn(BaseModel):
    token: str = Field(max_length=4096, repr=False)


class Session(BaseModel):
    access: Level
    needs_token: bool


@router.get("")
async def get_session(service: Served, request: Request) -> Session:
    """What this request's token or cookie allows."""
    return Session(access=request.state.access, needs_token=bool(service.access.token))


@router.post("")
async def sign_in(service: Served, body: SignIn, request: Request, response: Response) -> Session:
    """Exchange a token for a cookie with the same rights."""
    token = body.token.strip()
    level = service.access.level_of_token(token)
    if level == "none":
        raise HTTPException(401, "that is not this service's token", {"WWW-Authenticate": "Bearer"})
    secure = request.url.scheme == "https"
    response.set_cookie(
        COOKIE, service.access.sign_in(level), SESSION_SECONDS, httponly=True, samesite="lax", secure=secure
    )
    return Session(access=level, needs_token=bool(service.access.token))


@router.delete("", status_code=204)
async def sign_out(service: Served, request: Request, response: Response) -> None:
    """End the cookie's session."""
    service.access.sign_out(request.cookies.get(COOKIE, ""))
    response.delete_cookie(COOKIE, httponly=True, samesite="lax")
