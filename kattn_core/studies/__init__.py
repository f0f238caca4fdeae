"""What a user asks for: analyses, scans, claims, ablations and comparisons, and saving them."""
