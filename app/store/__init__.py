"""The registry: every tiling with its provenance, in SQLite or PostgreSQL."""

from app.store.database import StoreError
from app.store.entries import Entry, Measured
from app.store.queries import EntryFilter
from app.store.store import Store, open_store

__all__ = ["Entry", "EntryFilter", "Measured", "Store", "StoreError", "open_store"]
