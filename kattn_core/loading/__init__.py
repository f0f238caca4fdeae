"""Finding, fetching, checking and listing checkpoints, and a study's inputs."""
