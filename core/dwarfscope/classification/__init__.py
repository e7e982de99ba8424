"""Spectral types, indices, and the kinds of dwarf."""
