// Panel 1.9's table ignores new rows that arrive while it is being built, as it is each time that
// the Triage view is opened. So it takes its rows once more when it is ready.
const table = Bokeh.Panel.DataTabulator.prototype.default_view.prototype;

if (!table.takesLateRows) {
  const built = table.tableBuilt;
  table.takesLateRows = true;
  table.tableBuilt = function () {
    built.call(this);
    this.model.source.properties.data.change.emit();
  };
}

export function render() {
  return document.createElement("span");
}
