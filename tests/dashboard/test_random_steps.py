"""A visitor does things in a seeded random order, beside a plain account of what must hold."""

import asyncio
import random
from copy import deepcopy
from urllib.parse import parse_qsl

import pytest
from helpers import shown
from samples import real_pixels, text_file
from sheet_steps import SheetSteps

import dwarfscope
from dwarfscope import InputError
from dwarfscope.report import results
from dwarfscope.saved.fitfile import fit_bytes
from dwarfscope_app.page import Page
from dwarfscope_app.visitor import kept
from dwarfscope_app.visitor.form import DEFAULTS, OF_THE_OBJECT, fields_of
from dwarfscope_app.visitor.lessons import LESSONS
from dwarfscope_app.visitor.lookup import look_up
from dwarfscope_app.visitor.state import State

QUICK = {"grid1": "diamondback", "grid2": "none", "grid3": "none", "methods": "rfr"}
TYPED = {
    "magnitude": ["15.1+-0.1", "14.2+-0.05", ""],
    "parallax": ["50+-1", "far", ""],
    "age": ["1:2", "0.1:0.2"],
    "mass": ["60+-30", ""],
    "seed": ["1", "2"],
    "tracks": ["bobcat", "auto"],
}
FILES = {f"{n}.csv": text_file(real_pixels(f"{n} standard")).encode() for n in ("L5", "L7")}
ADDED = {f"{n}.csv": text_file(real_pixels(f"{n} standard")).encode() for n in ("L4", "L6")}
CORRECTIONS = {"snr": ["30", "many", ""], "resolving_power": ["120", ""]}
STEPS = [
    *("load", "junk", "type", "type", "fit", "fit", "fit", "interrupt", "open", "reload"),
    *("add", "add", "remove", "correct", "correct", "look_up", "look_up", "rename"),
    *("lesson", "lesson", "leave"),
]


class Visit:
    """``own`` are the fields of the object, ``mine`` the visitor's, and ``lent`` replace some.

    ``files`` has each file's corrections by its name, ``looked_up`` the fields that a lookup
    filled, ``fitted`` the `inputs` of the last fit, and ``before`` all these before a lesson.
    """

    ACCOUNT = ("files", "own", "mine", "lent", "looked_up", "fitted")

    def __init__(self, seed):
        self.rng, self.saved, self.page = random.Random(seed), [], Page(QUICK, owner=False)
        self.mine = {k: v for k, v in (DEFAULTS | QUICK).items() if k not in OF_THE_OBJECT}
        self.turn("Gliese 584C", fields_of(dwarfscope.example("Gliese 584C").options))

    @property
    def state(self):
        return self.page.state

    @property
    def fields(self):
        return DEFAULTS | self.mine | self.lent | self.own

    @property
    def inputs(self):
        return deepcopy((list(self.files.items()), self.fields))

    @property
    def is_misread(self):
        return any(typed.get("snr") == "many" for typed in self.files.values())

    @property
    def can_fit(self):
        fields = self.fields
        is_absolute = fields["magnitude"] and fields["kind"] == "absolute"
        has_flux = fields["magnitude"] or any(name.endswith(".csv") for name in self.files)
        if fields["mass"] and not (is_absolute or (has_flux and fields["parallax"])):
            return False
        return bool(self.files) and fields["parallax"] != "far" and not self.is_misread

    def turn(self, name, fields):
        self.files, self.own = {name: {}}, {k: v for k, v in fields.items() if k in OF_THE_OBJECT}
        self.lent = {k: v for k, v in fields.items() if k not in OF_THE_OBJECT}
        self.looked_up, self.fitted, self.before = {}, None, None

    async def load(self):
        if (name := self.rng.choice([*FILES, "HN Peg B"])) in FILES:
            await self.state.upload(name, FILES[name])
            self.turn(name, {})
        else:
            self.state.load_example(name)
            self.turn(name, fields_of(dwarfscope.example(name).options))

    async def junk(self):
        await self.state.upload("junk.txt", b"junk")

    async def type(self):
        name = self.rng.choice(list(TYPED))
        text = self.rng.choice(TYPED[name])
        if name in self.lent and self.fields[name] != self.lent[name] == text:
            return  # what is typed back to the lent value counts as lent, which `mine` cannot say
        setattr(self.state.form, name, text)
        if name in OF_THE_OBJECT:
            self.own[name] = text
        elif text != self.lent.get(name):
            self.lent.pop(name, None)
            self.mine[name] = text

    async def add(self):
        if (name := self.rng.choice(list(ADDED))) not in [*self.files, *self.fitted_names]:
            await self.state.upload(name, ADDED[name], add=True)
            self.files[name] = {}

    @property
    def fitted_names(self):
        return [name for name, _ in self.fitted[0]] if self.fitted else []

    async def choose_file(self):
        """Choose one of the files in the Data view, and return the view and the file's name."""
        view, name = await shown(self.page, "Data"), self.rng.choice(list(self.files))
        view.file.value = list(self.files).index(name)
        return view, name

    async def remove(self):
        if self.files:
            view, name = await self.choose_file()
            view._remove(None)
            del self.files[name]

    async def correct(self):
        if self.files:
            view, name = await self.choose_file()
            option = self.rng.choice(list(CORRECTIONS))
            shown_text = view.inputs[option].value
            assert shown_text.removesuffix(".0") == self.files[name].get(option, "")
            if not view.inputs[option].disabled:  # as it is for a saved fit's spectra
                view.inputs[option].value = text = self.rng.choice(CORRECTIONS[option])
                self.files[name] = {
                    k: v for k, v in (self.files[name] | {option: text}).items() if v
                }

    async def rename(self, name="Nobody"):
        if name != self.fields["name"]:
            self.own |= {k: "" for k, text in self.looked_up.items() if self.fields[k] == text}
            self.looked_up = {}
        self.state.form.name = self.own["name"] = name

    async def look_up(self):
        """Look up a name that is in the catalogue, or one that is not."""
        await self.rename(name := self.rng.choice(["GJ 1001B", "Nemo"]))
        before = self.fields
        if self.files:  # or it would fill in photometry, which this account leaves out
            await look_up(self.state)
        filled = {k: v for k, v in self.state.form.values().items() if v != before[k]}
        assert not filled or name != "Nemo"
        assert not any(before[k] for k in filled if k != "band"), "a typed value was replaced"
        self.own |= filled
        self.looked_up |= {k: v for k, v in filled.items() if k != "band"}

    async def fit(self):
        if self.files:
            await self.state.run_fit()
        if self.can_fit:
            assert not self.state.runner.failed, self.state.runner.message
            self.fitted = self.inputs
            fit = fit_bytes(self.state.finished)
            self.saved.append((list(self.files), self.fields, dict(self.looked_up), fit))
            for spectrum, typed in zip(
                results.spectra_of(self.state.finished), self.files.values(), strict=True
            ):
                assert dwarfscope.inspect(spectrum).get("options", {}).keys() >= typed.keys()

    async def interrupt(self):
        """Cancel a fit, or turn to another object, once it has shown a stage."""
        if not self.can_fit:
            return
        state, methods = self.state, self.fields["methods"]
        state.form.methods = "rfr,mcmc,naive"
        running = asyncio.create_task(state.run_fit())
        staged = asyncio.Event()
        watcher = state.param.watch(lambda event: staged.set(), "fit")
        await staged.wait()
        state.param.unwatch(watcher)
        assert not results.is_finished(state.fit)
        state.form.methods = methods
        if self.rng.random() < 0.5:
            state.runner.cancel()
        else:
            state.load_example("L5 standard")
            self.turn("L5 standard", {})
        await running

    async def lesson(self):
        """Start a lesson, which may be the one that is open."""
        lesson = LESSONS[key := self.rng.choice(["forest", "errors"])]
        before = self.before or {name: deepcopy(getattr(self, name)) for name in self.ACCOUNT}
        self.state.load_lesson(key)
        self.state.view = "Grids"  # which starts no work of its own
        example = fields_of(dwarfscope.example(lesson.example).options)
        self.turn(lesson.example, DEFAULTS | lesson.fields | example)
        self.before = before

    async def leave(self):
        self.state.leave_lesson()
        vars(self).update(self.before or {}, before=None)

    async def open(self):
        if self.saved:
            names, fields, looked_up, data = self.rng.choice(self.saved)
            await self.state.upload("saved.nc", data)
            unused = {} if fields["magnitude"] else {"kind": "apparent", "band": "2MASS.J"}
            self.turn(names[0], fields | unused)
            self.files, self.looked_up = {name: {} for name in names}, dict(looked_up)
            self.fitted = self.inputs

    async def reload(self):
        old = self.page
        query, key = (
            dict(parse_qsl(old.address.search[1:], keep_blank_values=True)),
            old.address.key,
        )
        if is_closed := self.rng.random() < 0.5:
            old.close()
        self.page = Page(query, owner=False)
        await self.page.arrive(key)
        if not is_closed:
            old.close()

    def check(self):
        state = self.state
        assert [source.name for source in state.sources] == list(self.files)
        assert state.form.values() == self.fields
        assert state.fit is state.finished
        assert (state.fit is None) == (self.fitted is None)
        if state.fit is not None:
            assert [s.attrs["name"] for s in results.spectra_of(state.fit)] == self.fitted_names
            assert state.stale == (self.fitted != self.inputs)
            assert state.stale or results.settings_of(state.fit) == state.settings()


@pytest.mark.parametrize("seed", range(4))
def test_nothing_is_lost_or_passes_to_another_object_or_is_stale_unmarked(seed, home, tmp_path):
    """Between its steps on one object, the visitor works on a triage sheet in two tabs."""

    async def scene():
        (folder := tmp_path / "night").mkdir()
        visit, taken = Visit(seed), []
        await visit.page.arrive("")
        await (sheet := SheetSteps(visit.rng, folder)).start(visit.page)
        steps = [*visit.rng.choices(STEPS, k=60), *sheet.STEPS]
        for step in visit.rng.sample(steps, len(steps)):
            taken.append(step)
            try:
                await getattr(sheet if step in sheet.STEPS else visit, step)()
                if step == "reload":
                    sheet.use(visit.page)
                await sheet.check()
                visit.check()
            except AssertionError as error:
                raise AssertionError(f"after {taken}") from error
        visit.page.close()
        sheet.close()

    asyncio.run(scene())


def keeping(user=""):
    state = State()
    asyncio.run(state.upload("L5.csv", FILES["L5.csv"]))
    return kept.Keeping(state, user)


def test_what_is_kept_is_one_users_and_within_its_quota(monkeypatch):
    first = keeping("student")
    first.close()
    with pytest.raises(InputError, match="are gone"):
        kept.Keeping(State(), "another").restore(first.key)
    again = kept.Keeping(State(), "student")
    again.restore(first.key)
    assert again.state.sources == first.state.sources
    assert again.state.allowance.held >= first.state.sources[0].size
    monkeypatch.setattr(kept, "MOST_BYTES", 1000)
    again.close()
    with pytest.raises(InputError, match="are gone"):
        kept.Keeping(State(), "student").restore(again.key)
