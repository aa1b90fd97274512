"""Slicer loads an effect from a file, and takes the class of that file's name."""

from PETCTCoSegLib.gui.effect import Effect as SegmentEditorEffect

__all__ = ["SegmentEditorEffect"]
