"""The release, for the package's metadata and for what results say of their origin."""

__version__ = "0.2.0"
