"""Padding the MLPs of a safetensors checkpoint with zeros, which leaves its outputs as they were."""

from tiling.checkpoint.folder import pad_checkpoint

__all__ = ["pad_checkpoint"]
