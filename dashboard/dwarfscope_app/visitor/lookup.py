"""The Look up button."""

from dataclasses import replace

from dwarfscope._util.errors import InputError
from dwarfscope.fitting import lookup
from dwarfscope.report.sentences import of_lookup
from dwarfscope_app.visitor.form import Form, spelled
from dwarfscope_app.visitor.state import State


async def look_up(state: State, *, simbad: bool = False) -> None:
    """Fill the fields that the visitor has not, and say what was matched."""
    if not await state.apply_corrections():
        return
    turns, typed = state.turns, state.form.values()
    try:
        if simbad and not state.owner:
            raise InputError("Only the server's owner can ask SIMBAD.")
        before = state.settings()
        unfilled = Form(**typed | state.form.without_values_of(state.found))
        asked = replace(unfilled.settings(state.filters, state.notes), lookup=True, simbad=simbad)
        after = await state.runner.call(lookup.looked_up, asked, state.spectra)
        if turns != state.turns or typed != state.form.values():
            raise InputError("The object or its fields changed meanwhile. Look it up again.")
    except InputError as error:
        state.refuse(error)
        return
    state.param.update(found=dict(after.found), looked_up_as=after.name)
    old = spelled(before)
    state.form.param.update({k: new for k, new in spelled(after).items() if new != old[k]})
    state.runner.say(of_lookup(lookup.record(after) or {}))
