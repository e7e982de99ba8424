"""FITS spectra: which extensions hold one, which belong together, and their tables."""

import io
import itertools
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from astropy.io import fits
from scipy import sparse

from dwarfscope._util.constants import Array
from dwarfscope._util.errors import InputError, clipped
from dwarfscope.readers import images, objects, solution
from dwarfscope.readers.arrays import INTEGRATION, ORDER_NAMES, cells_as_array, flattened
from dwarfscope.readers.columns import states_spectrum
from dwarfscope.readers.names import role_of, split_unit
from dwarfscope.spectra import units
from dwarfscope.spectra.table import MAX_BYTES, Column, RawTable, check_cells, check_points

Hdu: TypeAlias = fits.BinTableHDU | fits.ImageHDU
MAX_EXTENSIONS = 5000
_MAX_HEADER_BYTES = 20_000_000  # of all extensions together
_MAX_PIECES = 200  # orders or arms of one spectrum
_CHOOSE = "Choose one (--extension)."
_IDENTITY_CARDS = (
    *("SOURCEID", "SRC_ID", "SRCNAME", "OBJ_ID", "OBJECTID", "OBJID", "ECH_OBJID", "TARGETID"),
    *("OBJECT", "TARGNAME"),
)
# Where an extension's name tells the object: PypeIt's OBJ0001-… and SPAT0176-SLIT0185-…, and
# Euclid's 0_COMBINED1D_SIGNAL.
_IDENTITY_IN_NAME = re.compile(r"(OBJ\d+|SPAT\d+-SLIT\d+)-.*|(\d+)_(?:COMBINED|DITH)1D.*")
_SPARSE_COLUMNS = ("INDXI", "INDXJ", "COVARIJ")  # the upper triangle, as astropy's Covariance
_METADATA = ("ASDF", "HDRTAB", "INT_TIMES")  # extensions that JWST's pipeline adds


def _extensions(file: fits.HDUList, data: bytes) -> list[Hdu]:
    hdus = list(itertools.islice(file, MAX_EXTENSIONS + 1))
    if len(hdus) > MAX_EXTENSIONS:
        raise InputError(f"The file has over {MAX_EXTENSIONS:,} extensions. {objects.SAVE_ONE}")
    for hdu in hdus:
        place = hdu.fileinfo()
        if not isinstance(hdu, fits.CompImageHDU) and place["datLoc"] + hdu.size > len(data):
            raise InputError("The FITS file is cut short. Obtain or save the file again.")
    if sum(hdu.size for hdu in hdus) > MAX_BYTES:
        raise InputError(f"The FITS file unpacks to over {MAX_BYTES // 10**6} MB. Trim it first.")
    return hdus


def check_headers(data: bytes) -> None:
    """Refuse a file whose headers alone would take astropy long to read."""
    cards = np.frombuffer(data, np.uint8, len(data) // 80 * 80).reshape(-1, 80)
    is_text = (cards[:, :16] - np.uint8(32) < 95).all(axis=1)
    if 80 * is_text.sum() > _MAX_HEADER_BYTES and b"XTENSION= 'TABLE" not in data:
        raise InputError(
            f"The FITS headers hold over {_MAX_HEADER_BYTES // 10**6} MB. {objects.SAVE_ONE}"
        )


def _holders(hdus: Sequence[Hdu]) -> list[Hdu]:
    """The extensions that may hold a flux: tables that name one, or else images, or any table."""
    filled = [hdu for hdu in hdus if hdu.size]
    tables = [hdu for hdu in filled if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)]
    named = [hdu for hdu in tables if states_spectrum(_headings(hdu))]
    pictures = [hdu for hdu in filled if hdu.is_image]
    fluxes = [hdu for hdu in pictures if not images.is_companion(hdu)]
    if not (found := named or fluxes or pictures or tables[:1]):
        raise InputError("The FITS file holds no data. Choose the file with the spectrum.")
    return [hdu for hdu in found if role_of(hdu.name) != "other"] or found


def _identity(hdu: Hdu) -> str:
    """What an extension says of which object it holds; empty if nothing."""
    if in_name := _IDENTITY_IN_NAME.fullmatch(hdu.name):
        return in_name[1] or f"object {in_name[2]}"
    cards = (f"{key} {hdu.header[key]}" for key in _IDENTITY_CARDS if key in hdu.header)
    return next(cards, "")


def _stem(hdu: Hdu) -> str:
    return re.sub(r"\d+", "", hdu.name)


def _in_target_slit(hdus: list[Hdu], primary: fits.Header) -> list[Hdu]:
    """The spectra from the fixed slit that JWST's NIRSpec was pointed with; the rest hold sky."""
    if "FXD_SLIT" not in primary or primary.get("EXP_TYPE") == "NRS_MSASPEC":
        return []
    return [hdu for hdu in hdus if hdu.header.get("SLTNAME") == primary["FXD_SLIT"]]


def _of_one_object(hdus: list[Hdu], extension: int | None) -> list[Hdu]:
    """The extensions to read. Choosing one of several objects brings all its orders."""
    if extension is not None and not 0 <= extension < len(hdus):
        raise InputError(f"The file has extensions 0 to {len(hdus) - 1}. Choose one of them.")
    holders = _holders(hdus)
    if extension is None:
        holders = _in_target_slit(holders, hdus[0].header) or holders
    first: dict[str, Hdu] = {}
    for hdu in holders:
        # An image's OBJECT often names the product, such as "target (STAT)".
        if (not hdu.is_image or _stem(hdu) == _stem(holders[0])) and _identity(hdu):
            first.setdefault(_identity(hdu), hdu)
    if extension is None and len(first) > 1:
        places = {id(hdu): place for place, hdu in enumerate(hdus)}
        names = [f"{name} (extension {places[id(hdu)]})" for name, hdu in first.items()]
        raise objects.several_objects(names, _CHOOSE)
    if extension is None:
        return holders
    chosen = hdus[extension]
    if len(first) > 1 and first.get(_identity(chosen)) is chosen:
        return [hdu for hdu in holders if _identity(hdu) == _identity(chosen)]
    return _holders([chosen])


def _headings(hdu: fits.BinTableHDU) -> list[Column]:
    """A table's columns without their values."""
    check_cells(0, hdu.header["TFIELDS"], 0)
    columns = []
    for number in range(1, hdu.header["TFIELDS"] + 1):
        title = str(hdu.header.get(f"TTYPE{number}", ""))
        name, in_name = split_unit(title)
        unit = str(hdu.header.get(f"TUNIT{number}") or in_name)
        ucd = str(hdu.header.get(f"TUCD{number}", ""))  # as ESO marks its columns
        in_air, is_main = "obs.atmos" in ucd, "meta.main" in ucd
        columns.append(Column(name, np.empty(0), unit, title, in_air=in_air, is_main=is_main))
    labels = units.with_logarithms([column.unit for column in columns])
    return [replace(column, unit=unit) for column, unit in zip(columns, labels, strict=True)]


def _read_table(hdu: fits.BinTableHDU) -> RawTable:
    check_points(hdu.header["NAXIS2"])
    headings = enumerate(_headings(hdu))
    columns = [replace(c, values=cells_as_array(hdu.data.field(i))) for i, c in headings]
    table = flattened("FITS table", columns)
    if INTEGRATION in hdu.header:
        table.integrations = 1
    return table


def _is_sparse_covariance(hdu: Hdu) -> bool:
    return isinstance(hdu, fits.BinTableHDU) and set(hdu.columns.names) >= set(_SPARSE_COLUMNS)


def _covariance(hdu: Hdu, size: int) -> Column | None:
    """The matrix in an extension, if it is the covariance or correlation of so many points."""
    if _is_sparse_covariance(hdu) and hdu.header.get("COVSHAPE") == str((size, size)):
        rows, columns, values = (hdu.data[name].ravel() for name in _SPARSE_COLUMNS)
        places = rows.astype(int), columns.astype(int)
        upper = sparse.coo_array((values.astype(float), places), (size, size)).tocsr()
        matrix = upper + sparse.triu(upper, 1).T
    elif hdu.is_image and role_of(hdu.name) == "covariance" and hdu.shape == (size, size):
        matrix = hdu.data.astype(float)
    else:
        return None
    return Column(hdu.name, matrix, str(hdu.header.get("BUNIT", "")))


class _Cards:
    """The cards of some headers, those of later ones winning. Only what is asked for is parsed."""

    def __init__(self, *headers: fits.Header) -> None:
        self._headers = headers

    def get(self, keyword: str, default: Any, /) -> Any:
        for header in reversed(self._headers):
            for index in reversed(range(header.count(keyword) if keyword in header else 0)):
                with suppress(fits.VerifyError):
                    if (value := header.cards[keyword, index].value) is not fits.card.UNDEFINED:
                        return value
        return default


def _read(hdu: Hdu, beside: Sequence[Hdu], file: fits.HDUList, used: list[Hdu]) -> RawTable:
    """The spectrum in one extension. Those that it is read from are added to ``used``."""
    pictures = [other for other in beside if other.is_image and other is not hdu]
    companions = images.companions(hdu, pictures)
    table = images.read_image(hdu, companions, file) if hdu.is_image else _read_table(hdu)
    names = [column.name for column in table.columns] if hdu.is_image else []
    used += [hdu, *(other for other in companions if other.name in names)]
    for other in [*companions, *filter(_is_sparse_covariance, beside)] if table.columns else ():
        if (matrix := _covariance(other, len(table.columns[0].values))) is not None:
            table.matrices.append(matrix)
            used.append(other)
    table.header = _Cards(file[0].header, hdu.header)
    return table


def _wavelength(table: RawTable) -> Array:
    return next(
        (c for c in table.columns if role_of(c.name) == "wavelength"), table.columns[0]
    ).values


def _layout(table: RawTable, hdu: Hdu) -> list[object]:
    names = [role_of(c.name) if hdu.is_image else c.name for c in table.columns]
    return [names, [c.unit for c in table.columns], table.flux_unit, table.stated("FSCALE")]


def _may_continue(first: Hdu, hdu: Hdu, beside: Sequence[fits.ImageHDU]) -> bool:
    """Whether an image could be another order or arm, and not a picture or a by-product."""
    if not hdu.is_image:
        return True
    has_axis = "wavelength" in (role_of(other.name) for other in images.companions(hdu, beside))
    alike = len(hdu.shape) == len(first.shape) and role_of(hdu.name) in (
        "flux",
        role_of(first.name),
    )
    return alike and (has_axis or solution.has_solution(hdu.header) or _stem(hdu) == _stem(first))


def _pieces_of_one(pieces: Sequence[tuple[Hdu, RawTable]]) -> list[tuple[Hdu, RawTable]]:
    """The orders, arms or integrations among some spectra; a refusal if any are alternatives."""
    (first, table), *others = pieces
    kept = [pieces[0]]
    for hdu, other in others:
        if _layout(other, hdu) == _layout(table, first):
            kept.append((hdu, other))
        elif not objects.share_a_range([_wavelength(table), _wavelength(other)]):
            raise InputError(
                f"The extensions {first.name} and {hdu.name} hold different wavelengths in "
                f"different columns or units, so they cannot be joined. {_CHOOSE}"
            )
    orders = {piece.stated(*ORDER_NAMES) or hdu.name.partition("ORDER")[2] for hdu, piece in kept}
    is_numbered = len(orders) == len(kept) or all(piece.integrations for _, piece in kept)
    if not is_numbered:
        names = clipped(", ".join(hdu.name for hdu, _ in kept), 200)
        wavelengths = [_wavelength(piece) for _, piece in kept]
        objects.check_orders(wavelengths, f"extensions ({names})", _CHOOSE)
    return kept


def _joined(pieces: Sequence[tuple[Hdu, RawTable]]) -> RawTable:
    """The pieces of one spectrum, end to end."""
    first, table = pieces[0]
    if len(pieces) > 1:
        for _, piece in pieces:  # only the diagonal of a covariance can be joined
            piece.columns += [replace(m, values=m.values.diagonal()) for m in piece.matrices]
        check_points(sum(len(_wavelength(piece)) for _, piece in pieces))
        table.columns = [
            replace(same[0], values=np.concatenate([c.values for c in same]), labels=None)
            for same in zip(*(piece.columns for _, piece in pieces), strict=True)
        ]
        table.matrices, table.integrations = [], sum(piece.integrations for _, piece in pieces)
        table.form = f"FITS {'images' if first.is_image else 'tables'}, {len(pieces)} joined"
    return table


def _unused(hdus: Sequence[Hdu], used: Sequence[Hdu]) -> list[str]:
    """The extensions with data that no part of the spectrum came from."""
    read, names = set(map(id, used)), []
    for number, hdu in enumerate(hdus):
        if hdu.size and id(hdu) not in read and hdu.name not in _METADATA:
            label = hdu.header.get("SLTNAME", hdu.name)
            names.append(f"extension {number} ({label})" if label else f"extension {number}")
    return names


def read_fits(data: bytes, extension: int | None = None) -> RawTable:
    """The spectrum in a FITS file; ``extension`` picks one of several."""
    check_headers(data)
    with fits.open(io.BytesIO(data), memmap=False) as file:
        hdus = _extensions(file, data)
        first, *others = _of_one_object(hdus, extension)
        if len(others) >= _MAX_PIECES:
            raise InputError(f"The file holds {len(others) + 1:,} spectra. {_CHOOSE}")
        beside = [hdu for hdu in hdus if hdu.is_image and hdu.size and images.is_companion(hdu)]
        beside = beside[: 4 * _MAX_PIECES]
        chosen = [first, *(hdu for hdu in others if _may_continue(first, hdu, beside))]
        if len(chosen) == 1:
            beside += filter(_is_sparse_covariance, hdus[:_MAX_PIECES])
        sources: dict[int, list[Hdu]] = {id(hdu): [] for hdu in chosen}
        pieces = _pieces_of_one([(h, _read(h, beside, file, sources[id(h)])) for h in chosen])
        table = _joined(pieces)
        table.unused += _unused(hdus, [used for hdu, _ in pieces for used in sources[id(hdu)]])
        return table
