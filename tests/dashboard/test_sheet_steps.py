"""Two tabs work on one triage sheet in a seeded random order, and nothing is lost."""

import asyncio
import random

import pytest
from sheet_steps import QUICK, SheetSteps

from dwarfscope_app.page import Page


@pytest.mark.parametrize("seed", range(2))
def test_two_tabs_lose_no_mark_note_name_or_refinement(seed, home, tmp_path):
    async def scene():
        (folder := tmp_path / "night").mkdir()
        rng, taken = random.Random(seed), []
        steps, page = SheetSteps(rng, folder), Page(QUICK, owner=False)
        await steps.start(page)
        for step in rng.sample(2 * [*steps.STEPS, "reload"], 30):
            taken.append(step)
            try:
                if step == "reload":
                    page.close()
                    steps.use(page := Page(QUICK | {"view": "Triage"}, owner=False))
                else:
                    await getattr(steps, step)()
                await steps.check()
            except AssertionError as error:
                raise AssertionError(f"after {taken}") from error
        page.close()
        steps.close()

    asyncio.run(scene())
