"""Bootstrap intervals, bands and contrasts. numpy only."""
