"""Errors, progress, requests, results, arrays and wording: what all the rest uses."""
