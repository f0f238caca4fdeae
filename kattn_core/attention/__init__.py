"""Capturing attention and interfering with it, per call, on a model that many threads share."""

STEPS = 2  # of a path, unless more are asked for
METHOD = 3  # raise this when a fix changes any share, so that kept results are not reused
