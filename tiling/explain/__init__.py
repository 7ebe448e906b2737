"""Plain words on what bounds a tiling, and on why one is faster than another. They fit any op type."""

from tiling.explain.bounds import explain
from tiling.explain.differences import causes
from tiling.explain.figures import Explanation

__all__ = ["Explanation", "causes", "explain"]
