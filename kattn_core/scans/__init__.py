"""Making, saving, resuming and folding over scans."""
