"""Measures torchpqc through its public API, and reports from the saved data."""
