"""Patterns as weighted sets of attention edges, and their baselines. numpy only."""
