// The address mirrors the page. The key to what the server keeps for a reload is never in it.
const MOST_RECENT = 5;

export function render({ model }) {
  const name = `dwarfscope-page-${model.account}`;
  let entries = model.entries;

  // What this tab remembers of the page that the present one replaces.
  function earlierPage() {
    const isReload = performance.getEntriesByType("navigation")[0]?.type === "reload";
    try {
      // The address may have changed while a reload was under way, so it need not match then.
      const last = JSON.parse(sessionStorage.getItem(name));
      if (last && isReload) return last;
      if (last?.search === location.search) return history.state ?? last;
    } catch {
      // Storage is blocked.
    }
    return history.state;
  }

  function store(page, search) {
    try {
      sessionStorage.setItem(name, JSON.stringify({ ...page, search }));
    } catch {
      // As above.
    }
  }

  function write(search) {
    page = { account: model.account, key: model.key, recent: [model.page_key] };
    history[model.entries > entries ? "pushState" : "replaceState"](page, "", search);
    entries = model.entries;
    store(page, location.search);
  }

  // Back has led to an address of the browser's previous user, which holds that user's settings.
  if ((history.state?.account ?? model.account) !== model.account) {
    history.replaceState(null, "", location.pathname);
    location.reload();
    return document.createElement("span");
  }

  // This page's key is stored at once: a reload must not depend on the server's next message.
  const { key = "", recent = [] } = earlierPage() ?? {};
  let page = { account: model.account, key, recent: [model.page_key, ...recent].slice(0, MOST_RECENT) };
  store(page, location.search);

  // One update can change several of these, and is written once they all have.
  model.on(["search", "key"], () => setTimeout(() => write(model.search)));

  // Back and Forward change the view, and leave the object and its settings as they are.
  addEventListener("popstate", () => {
    const view = new URLSearchParams(location.search).get("view");
    model.send_msg(view);
    if (view === new URLSearchParams(model.search).get("view")) write(model.search);
  });
  // Logging in leads to the bare address, where the same user is to find this page again.
  addEventListener("dwarfscope-logout", () => store(page, ""));
  model.recent = recent.join(" ");
  model.before = key;
  return document.createElement("span");
}
