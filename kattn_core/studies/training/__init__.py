"""Fine-tuning a tagger."""
