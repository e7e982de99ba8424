"""One chain of ucdmcmc 1.4.5, run by `sampler.py` in the peer's own environment.

Arguments: a table of wavelength, flux and error; the number of steps; where to write the chain.
"""

import sys
import time

import astropy.units as u
import numpy as np
import ucdmcmc

wavelength, flux, error = np.loadtxt(sys.argv[1]).T
unit = u.erg / u.s / u.cm**2 / u.micron
models, wave = ucdmcmc.getModelSet("dback24", "SPEX-PRISM")
spectrum = ucdmcmc.Spectrum(wave=wavelength * u.micron, flux=flux * unit, noise=error * unit)
spectrum = ucdmcmc.resample(spectrum, wave)
first = ucdmcmc.fitGrid(spectrum, models, absolute=True, report=False)
start = time.perf_counter()
found = ucdmcmc.fitMCMC(
    spectrum, models, p0=first, nstep=int(sys.argv[2]), absolute=True, report=False
)
seconds = time.perf_counter() - start
chain = found["chain"][["teff", "logg", "z", "fsed"]].to_numpy(float)
np.savez(sys.argv[3], chain=chain, seconds=seconds)
