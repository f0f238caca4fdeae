"""Two models on the same sentences and spans."""
