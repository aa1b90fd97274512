"""Lesions in a whole-body scan: the tracer, the built-in detector and trained models."""
