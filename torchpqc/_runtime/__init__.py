"""Runs one kernel: registration, launch, layout, scratch and settings. It knows no op."""

from . import native as native  # First, since it explains a library that does not load.
