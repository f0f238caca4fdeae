"""Bootstrap intervals, bands and contrasts."""
