"""How well a model tags a labelled corpus, and where it goes wrong."""
