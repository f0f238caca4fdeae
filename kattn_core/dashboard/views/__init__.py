"""The sections that pages are made of: widgets in, figures out."""
