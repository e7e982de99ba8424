"""Every form of file, and the names and look-ups of objects."""
