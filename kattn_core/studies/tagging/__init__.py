"""Tagging a file, to be corrected and trained on."""
