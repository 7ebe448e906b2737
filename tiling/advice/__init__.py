"""What padding, another weight layout or another parallel degree would save."""

from tiling.advice.advisor import advise
from tiling.advice.models import Advice, AdviceReport, Alternative, Degree, Sweep
from tiling.advice.pointer import point_to_advice
from tiling.advice.sweep import sweep

__all__ = ["Advice", "AdviceReport", "Alternative", "Degree", "Sweep", "advise", "point_to_advice", "sweep"]
