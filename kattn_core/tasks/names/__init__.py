"""From a model's outputs to tags and entities: the token layer and the character head."""
