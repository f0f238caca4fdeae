"""A corpus's heatmaps, the paper's claims on them, and their report."""
