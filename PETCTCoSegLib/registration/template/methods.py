"""The choices of data term. This file imports nothing, so that the command line can list them at once."""

METHODS = ("local", "published", "squared-difference", "affine")
