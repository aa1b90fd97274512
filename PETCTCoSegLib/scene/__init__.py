"""MRML nodes in and out, display and interaction. Never uses Qt."""
