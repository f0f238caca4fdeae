"""The public functions, as thin calls on the studies, and their display in Jupyter."""
