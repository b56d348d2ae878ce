"""The version of the library, which its metadata and every checkpoint carry."""

__version__ = "0.2.0"
