"""What would change an answer, and through which heads."""
