"""The options of `read_spectrum`, as the command and the page offer them."""

from dwarfscope._util.option import Option, items

READING = {
    "columns": Option("Columns", "Names, or numbers from 1.", "wave,flux,error", items, ",".join),
    "wavelength_unit": Option("Wavelength unit", "um, nm, Angstrom, …", "nm"),
    "flux_unit": Option("Flux unit", "Jy, W/m2/um, …; or f_lambda or f_nu if relative.", "mJy"),
    "resolving_power": Option("Resolving power", "λ/FWHM, or an instrument's name.", "150"),
    "snr": Option("Set S/N", "Replace the errors by this S/N.", "50", float),
    "extension": Option("Extension or sheet", "A FITS extension, or a sheet from 1.", "1", int),
    "flags": Option("A set flag means", "What a set flag marks.", "bad|good|ignore"),
    "keep_spikes": Option("Keep spikes", "Do not mask isolated spikes.", convert=bool),
}
