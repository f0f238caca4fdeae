"""What a model answers: one small module for each task."""
