"""What would change a name's tag, and through which heads."""
