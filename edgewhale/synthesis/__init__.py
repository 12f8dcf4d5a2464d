"""Simulated calls, the sounds mistaken for them, and seas to hear them in."""
