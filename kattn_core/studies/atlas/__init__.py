"""What each head does: its habit, and the rule that it follows beyond position."""
