"""Tagging files, or texts in memory, and keeping what came with them."""
