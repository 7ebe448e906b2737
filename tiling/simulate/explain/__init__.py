"""Plain words on what bounds a tiling. They fit any op type."""

from tiling.simulate.explain.bounds import explain
from tiling.simulate.explain.figures import Explanation

__all__ = ["Explanation", "explain"]
