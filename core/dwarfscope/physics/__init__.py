"""Luminosity, evolutionary tracks and the adopted parameters."""
