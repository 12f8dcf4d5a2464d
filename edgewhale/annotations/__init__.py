"""Labelled calls: the corpus, and Raven, Audacity and CSV tables."""
