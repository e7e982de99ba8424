"""The adopted values: one posterior for an object, from all that is known of it."""
