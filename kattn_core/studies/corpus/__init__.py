"""What was read from a corpus."""
