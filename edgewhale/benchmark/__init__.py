"""Timing the models and the daemon on this machine."""
