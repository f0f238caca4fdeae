"""One sentence's tags, scores and attention."""
