"""The real dwarfs on which errors and relations are measured."""
