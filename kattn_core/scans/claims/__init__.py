"""Whether the claims of Shin and Jang (2025) hold in a scan."""
