"""Fitting and resuming a tagger, and its model card."""
