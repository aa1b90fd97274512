"""Figures and pictures of contours."""
