"""Spectrograms, model folders and streaming detectors."""
