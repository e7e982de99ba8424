"""The Explore view's map, and the mystery object that is guessed there."""

import asyncio
import re
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import shown

import dwarfscope
from dwarfscope.synthetic import points_of
from dwarfscope_app.page import Page
from dwarfscope_app.widgets import ui

QUICK = {"grid2": "none", "grid3": "none", "methods": "rfr"}
YOUNG = 5  # the seed of a mystery object of 10 Myr


def test_the_maps_axes_are_never_equal_and_a_click_beside_it_moves_nothing():
    async def scene():
        page = Page({"v_across": "logg", "v_up": "logg"}, owner=False)
        view = await shown(page, "Explore")
        assert [axis.value for axis in view.axes] == ["logg", "teff"]
        view.axes[0].value = "teff"
        await shown(page, "Explore")
        assert [axis.value for axis in view.axes] == ["teff", "logg"]
        assert not page.state.runner.failed
        before = list(view.point)
        for x, y in ((500, 4.5), (1500, 3.0), (2700, 4.5)):
            view._tapped(SimpleNamespace(x=x, y=y))
        assert view.point == before
        view._tapped(SimpleNamespace(x=2000, y=4.5))
        assert view.point == [2000, 4.5, *before[2:]]

    asyncio.run(scene())


async def mystery(seed):
    page = Page(QUICK, owner=False)
    await page.state.load_mystery("diamondback", 20, seed)
    return page, await shown(page, "Explore")


@pytest.mark.parametrize("seed", range(3))
def test_the_mystery_object_opens_far_from_its_answer_and_nothing_gives_that_away(seed):
    async def scene():
        page, view = await mystery(seed)
        assert abs(view.point[0] - page.state.mystery.truth["teff"]) >= 375
        assert (view.axes, view.to_best.disabled, page.banner.reveal.visible) == ([], True, True)

    asyncio.run(scene())


def test_a_young_mystery_object_has_an_age_and_so_the_right_temperature():
    async def scene():
        state = (await mystery(YOUNG))[0].state
        await state.run_fit()
        return state.mystery.truth, state.settings().age, dwarfscope.summarize(state.finished)

    truth, age, summary = asyncio.run(scene())
    assert summary["adopted"]["teff"]["median"] == pytest.approx(truth["teff"], abs=60)
    assert age[0] < truth["age_gyr"] < age[1] < 0.1


@pytest.mark.parametrize(
    ("error", "explanation"),
    [
        (None, "You made no guess"),
        ((0, 0, 0, 0), "your guess is a good one"),
        ((300, 0.1, 0, 0), "matters most is in Teff, which you set too high"),
        ((0, 0, 0, -2), "matters most is in fsed, which you set too low"),
    ],
)
def test_the_reveal_explains_the_guess_and_the_fit(error, explanation):
    async def scene():
        page, view = await mystery(YOUNG)
        state = page.state
        if error:
            truth = points_of(view.explorer.model, state.mystery.truth)[0]
            view._move(view.explorer, truth + np.array(error))
        await state.run_fit()
        assert (await shown(page, "Explore")).axes  # the map, which was hidden
        said = " ".join(p.object for p in (await shown(page, "Fit")).content.select(ui.Html))
        adopted = dwarfscope.summarize(state.finished)["adopted"]["teff"]["median"]
        return said, adopted - state.mystery.truth["teff"]

    said, miss = asyncio.run(scene())
    assert explanation in said
    assert f"The adopted Teff is {abs(miss):.0f} K too {'high' if miss > 0 else 'low'}" in said
    shares = re.search(r"accounts for (\S+) K, and that in the radius for (\S+) K", said).groups()
    assert sum(map(float, shares)) == pytest.approx(miss, abs=1)
