// Logging out also closes the user's other tabs, whose connections would otherwise stay open.
const NAME = "dwarfscope-logout";
const make = (name, properties) => Object.assign(document.createElement(name), properties);

export function render({ model }) {
  const otherTabs = new BroadcastChannel(NAME);

  function leave(address) {
    dispatchEvent(new Event(NAME));
    location.replace(address);
  }

  async function logOut() {
    const isDone = await fetch(model.endpoint, { cache: "no-store" }).then((reply) => reply.ok, () => false);
    // The page's bare address shows the login form; but an OAuth provider would log straight in again.
    const address = isDone && !model.is_oauth ? location.pathname : model.endpoint;
    otherTabs.postMessage(address);
    leave(address);
  }
  otherTabs.onmessage = (event) => leave(event.data);

  const line = make("div", { className: "account" });
  line.append(make("span", { textContent: model.user }), make("button", { textContent: "Log out", onclick: logOut }));
  return line;
}
