"""Capturing attention and interfering with it, per call, on a model that many threads share."""
