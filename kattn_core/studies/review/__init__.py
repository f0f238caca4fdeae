"""Which sentences of a file to review first."""
