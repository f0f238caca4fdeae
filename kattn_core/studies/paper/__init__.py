"""Shin and Jang's paper, written again from what other studies find."""
