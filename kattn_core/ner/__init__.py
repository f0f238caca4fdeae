"""Checkpoints, token alignment, tagging, evaluation and training."""
