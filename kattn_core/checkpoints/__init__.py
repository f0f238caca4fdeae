"""Finding, fetching, loading, listing and running models and their tokenizers."""
