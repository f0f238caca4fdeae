"""Downloading a model, as a job that every visitor can follow."""
