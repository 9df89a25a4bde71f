"""Measures torchpqc, and reports from the saved data."""
