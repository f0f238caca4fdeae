"""Corpora: files, uploads or a hub data set in, a `Corpus` out, and back to a file. See docs/formats.md."""
