"""Reading, cleaning, calibrating and classifying spectra."""
