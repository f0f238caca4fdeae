"""Long work in its own process, from a queue that outlives tabs and restarts."""
