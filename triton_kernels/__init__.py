"""Triton methods. Each module is imported when one of its methods is first used."""
