"""Heatmaps and claims over several training runs."""
