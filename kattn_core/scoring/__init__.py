"""From a batch and its patterns to scored instances."""
