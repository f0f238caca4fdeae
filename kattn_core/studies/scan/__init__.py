"""A corpus's heatmaps: scoring it chunk by chunk, saving it, and asking questions of it."""
