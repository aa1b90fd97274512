"""Geometry, resampling and phantoms."""
