"""Runs a composition of ops as one torch op. It knows no scheme."""
