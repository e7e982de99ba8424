"""Every hand-written parser: it returns or refuses, reads back what was written, in linear time.

Time is this thread's own CPU time, and only its growth with the input is judged.
"""

import contextlib
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import fits_file, image

from dwarfscope import InputError, Photometry, read_filter, read_photometry, read_spectrum
from dwarfscope._util import cells
from dwarfscope._util.measurement import read_measurement
from dwarfscope._util.textsafe import from_cell, to_cell
from dwarfscope.fitting import spelling
from dwarfscope.fitting.lookup import lookup
from dwarfscope.fitting.settings import OPTIONS
from dwarfscope.grids import formats
from dwarfscope.photometry import filter_names
from dwarfscope.photometry.points import parse_photometry, unit_of
from dwarfscope.readers import names, text
from dwarfscope.readers.records import key_of
from dwarfscope.spectra import units
from dwarfscope.triage.output import read_rows, to_csv
from dwarfscope.triage.table import read_entries
from dwarfscope_app.visitor.form import DEFAULTS, Form

ROWS = "".join(f"{1 + i / 10},{2 + i % 3}\n" for i in range(12))
GENERIC = formats.Format("", "", "um", "erg/s/cm2/um")


def model(data):
    with contextlib.suppress(ValueError):  # the importer names the file, and drops it
        formats.read_model(data.encode(), GENERIC)


def multispec(attributes):
    printable = (
        attributes.encode("ascii", "ignore").decode().translate(dict.fromkeys(range(32), " "))
    )
    cards = {f"WAT2_{i // 60:03}": printable[i : i + 60] for i in range(0, len(printable), 60)}
    read_spectrum(fits_file(image(np.ones(20), CTYPE1="MULTISPE", **cards)))


def in_every_field(typed):
    for name, default in DEFAULTS.items():
        if isinstance(default, str) and not hasattr(Form.param[name], "objects"):
            with contextlib.suppress(InputError):
                Form(**{"magnitude": "15", name: typed}).settings({})


PARSERS = {
    "photometry": parse_photometry,
    "magnitude": lambda typed: parse_photometry(f"2MASS.J={typed}"),
    "measurement": read_measurement,
    "system": unit_of,
    "filter name": filter_names.resolve,
    "unit": units.flux_kind,
    "squared unit": lambda typed: units.root_of(typed, 2),
    "heading": lambda typed: (names.split_unit(typed), names.role_of(typed), key_of(typed)),
    "cell": lambda typed: (cells.to_number(typed), cells.is_blank(typed), cells.is_rule(typed)),
    "titles": cells.split_titles,
    "remarks": lambda typed: text.remarks_as_header(typed.splitlines()),
    "spreadsheet cell": lambda typed: from_cell(to_cell(typed)),
    **{f"option {name}": option.read for name, option in OPTIONS.items() if option.example},
    "limit": lambda typed: OPTIONS["limits"].read(f"a={typed}"),
    "prior": lambda typed: OPTIONS["priors"].read(f"a={typed}"),
    "fixed value": lambda typed: OPTIONS["fixed"].read(f"a={typed}"),
    "form": in_every_field,
    "lookup": lookup,
    "spectrum": lambda typed: read_spectrum(typed.encode()),
    "above a spectrum": lambda typed: read_spectrum(f"{typed}\n{ROWS}".encode()),
    "within a spectrum": lambda typed: read_spectrum(f"wave,flux\n{ROWS}1,{typed}".encode()),
    "VOTable": lambda typed: read_spectrum(f"<VOTABLE>{typed}".encode()),
    "AAS table": lambda typed: read_spectrum(f"# Byte-by-byte Description\n{typed}".encode()),
    "multispec": multispec,
    "filter curve": lambda typed: read_filter(typed.encode()),
    "table of photometry": lambda typed: read_photometry(typed.encode()),
    "row of photometry": lambda typed: read_photometry(f"filter mag err\n{typed}".encode()),
    "cell of photometry": lambda typed: read_photometry(f"band,mag\nW1,{typed}".encode()),
    "targets": lambda typed: read_entries(typed.encode()),
    "row of targets": lambda typed: read_entries(f"file,Jmag,plx\n{typed}".encode()),
    "results": lambda typed: read_rows(f"file,status,teff\n{typed}".encode()),
    "model": model,
    "model's name": lambda typed: [f.parameters(typed[:255]) for f in formats.FORMATS.values()],
}
PIECES = [
    *"+-=<>.,;:|&#/\\()[]\"'_^*% \t\n\r1amxeµ±",
    *("+-", "1.", "1,", ",000", "1e", "10", "erg", "Jy", "flux", "wave", "file", "mag", "filter"),
    *("col", " in ", "W1", "R=", "nan", "spec1 = ", "<FIELD ", "STREAM", "9" * 30),
]
pieces = st.lists(st.sampled_from(PIECES), max_size=3).map("".join)


def attempt(parser, typed):
    with contextlib.suppress(InputError):
        parser(typed)


def cost(parser, typed):
    times = []
    for _ in range(2):
        start = time.thread_time()
        attempt(parser, typed)
        times.append(time.thread_time() - start)
    return min(times)


def assert_linear(parser, before, repeated, after):
    short, long = (before + repeated * (n // len(repeated)) + after for n in (1000, 10_000))
    # Ten times the text may cost 25 times as much, where a quadratic parser's costs 100 times.
    assert cost(parser, long) < 25 * cost(parser, short) + 0.05, (before, repeated, after)


@pytest.mark.parametrize("name", PARSERS)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=14).map("".join))
def test_any_text_is_read_or_refused(name, typed):
    try:
        PARSERS[name](typed)
    except InputError as error:
        assert 0 < len(str(error)) < 3000


@pytest.mark.parametrize("name", PARSERS)
@given(pieces, pieces.filter(bool), pieces)
def test_time_grows_no_faster_than_the_text(name, before, repeated, after):
    assert_linear(PARSERS[name], before, repeated, after)


@pytest.mark.parametrize("name", PARSERS)
def test_time_on_runs_of_one_character(name):
    for character in " +1.,(a\n":
        assert_linear(PARSERS[name], "x", character, "=x")


numbers = st.floats(-1e9, 1e9).filter(lambda x: x == 0 or abs(x) > 1e-9)


@given(numbers, st.sampled_from(["{!r}", "{:.6e}", "{:,.4f}", "{:+.5f}"]), st.booleans())
def test_a_number_reads_back_with_either_decimal_mark(value, form, continental):
    written = form.format(value)
    expected = float(written.replace(",", ""))
    if continental:
        written = written.translate(str.maketrans(".,", ",."))
    assert cells.to_number(written, "," if continental else ".") == expected


points = st.builds(
    Photometry,
    st.sampled_from(filter_names.bundled_names()),
    st.floats(0.001, 40),
    st.just(0.0) | st.floats(0.001, 1.9),
    st.sampled_from(["", "ab", "vega", "mJy", "erg/s/cm2/A", "1e-17 erg/s/cm2/A"]),
    st.booleans(),
)


@given(st.lists(points, min_size=1, max_size=5), st.sampled_from(["\n", ", ", ",", ";"]))
def test_typed_photometry_reads_back(written, between):
    found = map(parse_photometry, spelling.bands(between.join(map(str, written))))
    assert [(p.filter, p.flux()) for p in found] == [(p.filter, p.flux()) for p in written]


@given(
    st.lists(points, min_size=1, max_size=5, unique=True), st.sampled_from([",", ";", "\t", "|"])
)
def test_a_table_of_photometry_reads_back(written, separator):
    rows = [("filter", "value", "error", "unit", "limit")]
    rows += [(p.filter, p.value, p.error, p.unit, p.upper_limit) for p in written]
    table = "\n".join(separator.join(map(str, row)) for row in rows)
    assert list(read_photometry(table.encode())) == written


@given(numbers, numbers)
def test_spans_and_measurements_read_back(a, b):
    assert spelling.span(spelling.write_span((a, b))) == pytest.approx((a, b))
    typed = spelling.write_measurement((a, abs(b)))
    assert spelling.measurement(typed) == pytest.approx((a, abs(b)))


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join), numbers)
def test_a_result_reads_back(name, teff):
    name = " ".join(name.split()) or "x"
    (row,) = read_rows(to_csv([{"file": name, "status": "ok", "teff": teff, "id": "r1"}]).encode())
    assert row == {"file": name, "status": "ok", "teff": pytest.approx(teff, rel=1e-5), "id": "r1"}
