"""One folder that transformers and kattn both load."""
