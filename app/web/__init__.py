"""The web pages: server-rendered, on the same functions as the API, and loading nothing from elsewhere."""

from app.web.mounting import add_pages

__all__ = ["add_pages"]
