"""Cells in the wrong format, mended by small programs that are synthesised from the answers."""

from fixfirst.channels.text.rewrites.channel import Rewrites

__all__ = ["Rewrites"]
