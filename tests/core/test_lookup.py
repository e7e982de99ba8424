"""Names, and what is looked up by them: offline, and from a stand-in for SIMBAD."""

import csv
import io
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from types import SimpleNamespace
from urllib.parse import parse_qs

import numpy as np
import pytest
from astropy.table import MaskedColumn, Table
from samples import real_pixels, with_cards

import dwarfscope
from dwarfscope import InputError, Settings, lookup, summarize
from dwarfscope._util.progress import finish
from dwarfscope.fitting.lookup import looked_up, record
from dwarfscope.readers import catalogue, simbad
from dwarfscope.readers.examples import benchmarks
from dwarfscope.report.sentences import of_lookup
from dwarfscope.triage.run import triage

RECORDED = files("astroquery") / "esa" / "jwst" / "tests" / "data"
GL_570D = "14:57:15.0 -21:21:48"


def headed(example="Gliese 570D", **cards):
    return with_cards(real_pixels(example), **cards)


def filled(data=None, **options):
    spectra = [dwarfscope.read_spectrum(data or headed())]
    return looked_up(Settings(**{"lookup": True} | options), spectra)


@pytest.mark.parametrize("name", benchmarks().index)
def test_a_benchmark_is_found_by_name_and_position_with_its_own_magnitude(name):
    match, published = lookup(name), benchmarks().loc[name]
    near = lookup(f"{match.ra:.5f} {match.dec + 1 / 3600:+.5f}")
    assert near.name == match.name
    assert near.separation_arcsec == pytest.approx(1, abs=0.05)
    settings = looked_up(Settings(name=name, lookup=True), [dwarfscope.example(name).spectrum()])
    assert settings.mag.value > 12  # every primary is brighter than 10
    if settings.parallax:
        absolute = settings.mag.value + 5 * np.log10(settings.parallax[0] / 100)
        assert absolute == pytest.approx(published["abs_j"], abs=0.5)


@pytest.mark.parametrize(
    "text", ["gl570d", "GJ 570 D", "2MASS J14571496-2121477", "1457-2121", GL_570D]
)
def test_a_name_is_found_as_people_write_it(text):
    assert lookup(text).name == "Gliese 570D"


@pytest.mark.parametrize(
    "text", ["Gliese 570", "HD 3651", "HN Peg", "GJ 1048", "2MASS J14570100-2121590", "0 0"]
)
def test_a_primary_is_not_taken_for_its_companion(text):
    with pytest.raises(InputError, match="There is nothing"):
        lookup(text)


def test_no_component_in_the_table_has_a_neighbours_magnitude():
    rows = catalogue._table().dropna(subset="j")
    components = rows[rows["name"].str.contains(r"\d ?[B-D]$")]
    assert len(components) > 20
    for row in components.itertuples():
        near = np.hypot(rows["ra"] - row.ra, rows["dec"] - row.dec) < 15 / 3600
        assert (abs(rows["j"][near] - row.j) < 0.005).sum() == 1, row.name
    blended = lookup("NLTT 20346B")
    assert not blended.values.keys() & catalogue.BANDS.keys()
    assert "whole system" in blended.notes[0]


def test_a_limit_is_no_magnitude_and_another_system_has_a_wide_error():
    assert "2MASS.J" not in lookup("GJ 1048B").values
    assert lookup("HN Peg B").values["2MASS.J"].error == 0.25


def test_a_components_designation_finds_that_component():
    assert lookup("WISE J1049-5319B").name == "WISE J104915.57-531906.1B"
    with pytest.raises(InputError):
        lookup("WISE J1049-5319C")


def test_two_matches_are_listed_and_not_picked_from():
    with pytest.raises(InputError, match=r"matches 3 objects.*531906.1A.*531906.1B"):
        lookup("10:49:15.57 -53:19:06.1")
    primary = lookup("LP 261-75A")
    companion = lookup("LP 261-75B")
    between = np.average([[m.ra, m.dec] for m in (primary, companion)], axis=0)
    with pytest.raises(InputError, match="matches 2 objects"):
        lookup("{:.6f} {:+.6f}".format(*between))


def test_a_header_that_names_the_primary_gives_no_values():
    settings = filled(headed("Gliese 584C", OBJECT="LP 261-75A"))
    assert (settings.mag, settings.parallax, settings.name) == (None, None, "")
    assert "may be a primary" in of_lookup(record(settings))


def test_the_magnitude_is_of_a_band_that_is_not_excluded():
    assert filled(name="Gliese 570D").mag.filter == "2MASS.J"
    assert filled(name="Gliese 570D", range="1.45:2.4").mag.filter == "2MASS.H"


def test_a_header_gives_the_name_or_else_the_position():
    assert filled(headed(OBJECT="Gl 570 D")).parallax == (169.3, 1.7)
    ra, dec = GL_570D.split()
    settings = filled(headed(OBJECT="my target 3", RA=ra, DEC=dec))
    assert settings.name == "Gliese 570D"
    assert "0.7″ away" in of_lookup(record(settings))
    with pytest.raises(InputError, match="No header names the object"):
        filled(headed(OBJECT="Object_Observed"))


def test_what_was_typed_wins():
    settings = filled(name="Gliese 570D", parallax="170+-1")
    assert (settings.parallax, settings.mag.value) == ((170, 1), 15.324)
    assert {name for name, own in record(settings)["values"].items() if own["used"]} == {"2MASS.J"}
    assert filled(name="Gliese 570D", mag="2MASS.H=15.2+-0.1").mag.filter == "2MASS.H"
    assert filled(name="Gliese 570D", abs_mag="2MASS.J=16.47").parallax is None


def test_without_a_spectrum_every_band_is_photometry():
    settings = looked_up(Settings(name="Gliese 570D", lookup=True), [])
    assert [point.filter for point in settings.photometry] == list(catalogue.BANDS)


def test_a_fit_has_its_name_and_keeps_what_was_matched(tmp_path):
    quick = {"grids": "atmo2020pp", "methods": "rfr"}
    assert summarize(dwarfscope.fit(headed(OBJECT="My  dwarf"), **quick))["name"] == "My  dwarf"
    assert summarize(dwarfscope.fit(headed(), **quick))["name"] == "spectrum"
    found = dwarfscope.fit(headed(OBJECT="x"), name="GJ 570 D", lookup=True, **quick)
    dwarfscope.save_fit(found, tmp_path / "fit.nc")
    summary = summarize(dwarfscope.load_fit(tmp_path / "fit.nc"))
    assert (summary["name"], summary["lookup"]["name"]) == ("GJ 570 D", "Gliese 570D")
    assert summary["lookup"]["values"]["parallax"]["used"]
    assert summary["adopted"]["teff"]["median"] == pytest.approx(771, abs=60)


def test_triage_looks_up_a_column_and_takes_names_from_headers(tmp_path):
    (tmp_path / "a.fits").write_bytes(headed(OBJECT="From the header"))
    lines = ["file,lookup,parallax", "a.fits,Gl 570D,", f"a.fits,{GL_570D},150", "a.fits,Nemo,"]
    (tmp_path / "targets.csv").write_text("\n".join([*lines, "a.fits,,"]))
    finish(triage(tmp_path / "targets.csv", tmp_path / "out.csv", workers=1))
    named, typed, missed, plain = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert (named["j_2mass"], named["parallax_mas"]) == ("15.324", "169.3")
    assert "Matched Gliese 570D" in named["message"]
    assert (typed["name"], typed["j_2mass"], typed["parallax_mas"]) == (
        "Gliese 570D",
        "15.324",
        "150",
    )
    assert (missed["status"], missed["parallax_mas"]) == ("ok", "")
    assert "nothing called 'Nemo'" in missed["message"]
    assert (plain["name"], plain["j_2mass"]) == ("From the header", "")


@pytest.fixture
def service(monkeypatch):
    """A server on this machine that gives its ``reply``, or with none keeps silent."""
    state, done = SimpleNamespace(reply=None, status=200, queries=[]), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            state.queries += parse_qs(body)["QUERY"]
            if state.reply is None:
                done.wait(20)
                return
            self.send_response(state.status)
            self.end_headers()
            self.wfile.write(state.reply)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("DWARFSCOPE_SIMBAD", f"http://127.0.0.1:{server.server_port}/tap")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield state
        done.set()
        server.shutdown()


def reply(*rows):
    """A made-up reply with every column that is asked for, of rows that differ from a T dwarf's."""
    usual = {"main_id": "GJ   570 D", "ra": 224.3123, "dec": -21.3633, "sp_type": "T7.5"}
    usual |= {"plx_value": 169.3, "plx_err": 1.7, "plx_bibcode": "2012ApJ...752...56F"}
    usual |= {"filter": "J", "flux": 15.324, "flux_err": 0.05, "bibcode": "2003yCat.2246....0C"}
    columns, stream = Table(), io.BytesIO()
    for name, value in usual.items():
        cells = [row.get(name, value) for row in rows]
        mask = [cell is None for cell in cells]
        columns[name] = MaskedColumn([value if c is None else c for c in cells], mask=mask)
    columns.write(stream, format="votable")
    return stream.getvalue()


def test_a_recorded_match_without_values_says_what_is_missing(service):
    service.reply = (RECORDED / "simbad_M1.vot").read_bytes()
    settings = filled(name="M1", simbad=True)
    assert (settings.found["name"], settings.mag, settings.parallax) == ("M 1", None, None)
    assert "no usable 2MASS.J or parallax" in of_lookup(record(settings))
    assert lookup("83.6287 22.0150", simbad=True).separation_arcsec == pytest.approx(1.08, abs=0.01)
    assert "ident.id = 'M1'" in service.queries[0]
    assert "CIRCLE('ICRS', 83.628700, 22.015000" in service.queries[1]


def test_a_recorded_empty_reply_is_no_match(service):
    service.reply = (RECORDED / "simbad_TEST.vot").read_bytes()
    with pytest.raises(InputError, match="nothing called 'Barnard's' in SIMBAD"):
        lookup("Barnard's", simbad=True)
    assert service.queries[0].endswith("= 'Barnard''s'")


def test_the_columns_that_are_asked_for_are_among_the_recorded_ones():
    folder = files("astroquery") / "simbad" / "tests" / "data"
    known = Table.read(folder / "simbad_basic_columns.xml")["column_name"]
    assert set(simbad._OWN) <= set(known)


@pytest.mark.parametrize(("answer", "status"), [(None, 200), (b"busy", 503), (b"<html>", 200)])
def test_silence_or_a_fault_is_a_clear_refusal(service, monkeypatch, answer, status):
    monkeypatch.setattr(simbad, "TIMEOUT_S", 0.5)
    service.reply, service.status = answer, status
    with pytest.raises(InputError, match=r"SIMBAD gave no usable answer within 0.5 s"):
        lookup("M1", simbad=True)


def test_simbads_values_are_used_with_their_sources(service):
    limit, other = {"filter": "H", "flux_err": None}, {"filter": "K", "bibcode": "2004AJ"}
    service.reply = reply({}, limit, other, {"filter": "V"})
    settings = filled(name="Gl 570 D", simbad=True)
    assert (str(settings.mag), settings.parallax) == ("2MASS.J=15.324+-0.05", (169.3, 1.7))
    values = record(settings)["values"]
    assert list(values) == ["2MASS.J", "2MASS.Ks", "parallax"]
    assert (values["2MASS.Ks"]["error"], values["parallax"]["source"]) == (
        0.25,
        "2012ApJ...752...56F",
    )
    service.reply = reply({"plx_value": None, "plx_err": None})
    assert filled(name="Gl 570 D", simbad=True).parallax is None


def test_simbads_primary_gives_nothing_and_two_matches_are_refused(service):
    service.reply = reply({"main_id": "HD 131977", "sp_type": "K4V", "flux": 3.83})
    assert filled(name="Gl 570", simbad=True).mag is None
    service.reply = reply({}, {"main_id": "Another", "dec": -21.3637})
    with pytest.raises(InputError, match="matches 2 objects in SIMBAD"):
        lookup(GL_570D, simbad=True)


def test_simbad_is_asked_only_on_request(service):
    filled(name="Gliese 570D")
    with pytest.raises(InputError):
        filled(name="Nemo")
    assert not service.queries
