"""Bundled grids, spectra, filters and tracks. CREDITS.md says whose they are."""

from pathlib import Path

ROOT = Path(__file__).parent
