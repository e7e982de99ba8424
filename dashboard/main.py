"""The entry for ``panel serve dashboard --address 127.0.0.1``."""

from dwarfscope_app.page import create_page

create_page().servable(title="dwarfscope")
