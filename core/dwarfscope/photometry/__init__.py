"""Filters, and magnitudes or fluxes in them."""
