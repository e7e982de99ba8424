"""The least that a slider can do: change one title. `page.py` serves it for comparison."""

import panel as pn
import panel_material_ui as pmui
from bokeh.plotting import figure

slider = pmui.FloatSlider(label="Teff", start=900, end=2400, value=900)
plot = figure(title=" ", width=300, height=80)
plot.line([0, 1], [0, 1])
plot.title.name = "readout"
slider.param.watch(lambda event: setattr(plot.title, "text", str(event.new)), "value")
pn.Column(slider, plot).servable()
