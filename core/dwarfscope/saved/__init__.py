"""A fit's file, in its present format and earlier ones."""
