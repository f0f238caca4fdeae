"""One sentence's tags with heads switched off or links cut."""
