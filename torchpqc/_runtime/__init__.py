"""Runs one kernel: registration, launch, layout, scratch and settings. It knows no op."""
