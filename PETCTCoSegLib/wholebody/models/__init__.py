"""Trained models. Their libraries are optional, and are loaded only in a child process."""
