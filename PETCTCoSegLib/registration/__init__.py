"""Alignment of one image with another."""
