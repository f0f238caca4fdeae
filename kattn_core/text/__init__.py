"""Sentences, spans, tags and corpus readers. Nothing here needs torch."""
