"""Model grids: schema, screening, interpolation, the library and importers."""
