"""Whether a model needs its heads and links, over a corpus."""
