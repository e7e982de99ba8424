// A drop area that sends each file in chunks, since one large message would end the connection.
const CHUNK = 4_000_000;

export function render({ model }) {
  const input = Object.assign(document.createElement("input"), { type: "file", multiple: model.multiple });
  const area = Object.assign(document.createElement("label"), { textContent: model.prompt });
  area.append(input);

  async function send(files) {
    const coming = files.filter((file) => file.size <= model.limit).map((file) => [file.name, file.size]);
    if (model.multiple) model.send_msg({ coming });
    for (const file of files) {
      const { name, size } = file;
      if (size > model.limit) {
        model.send_msg({ name, size });
        continue;
      }
      for (let start = 0; start === 0 || start < size; start += CHUNK) {
        model.send_msg({ name, size, start, data: await file.slice(start, start + CHUNK).arrayBuffer() });
      }
    }
    input.value = "";
  }

  input.addEventListener("change", () => send([...input.files]));
  area.addEventListener("dragover", (event) => {
    event.preventDefault();
    area.classList.add("over");
  });
  area.addEventListener("dragleave", () => area.classList.remove("over"));
  area.addEventListener("drop", (event) => {
    event.preventDefault();
    area.classList.remove("over");
    const files = [...event.dataTransfer.files];
    if (files.length > 1 && !model.multiple) model.send_msg({ name: "", size: 0, several: true });
    else send(files);
  });
  return area;
}
