"""Checks that say how far to believe a fit."""
