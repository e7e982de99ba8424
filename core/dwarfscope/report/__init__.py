"""A fit as a summary, as sentences and as a table."""
