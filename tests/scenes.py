"""A view of the page, drawn without a browser."""

import asyncio

from dwarfscope.saved.fitfile import fit_bytes
from dwarfscope_app.views import VIEWS
from dwarfscope_app.visitor.state import State


def drawn(name, fit):
    """The state and all the text of a view that was drawn empty, and then given a saved fit."""

    async def scene():
        state = State(owner=True)
        state.view = name
        view = VIEWS[name](state)
        view.refresh()
        await state.upload("fit.nc", fit_bytes(fit))
        while view._requests:
            await asyncio.sleep(0.02)
        state.close()
        return state, view.__panel__().get_root().references()

    state, models = asyncio.run(scene())
    return state, " ".join(str(getattr(model, "text", "")) for model in models)
