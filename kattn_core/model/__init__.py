"""A loaded model: its checkpoint, tokenizer, batches and device."""
