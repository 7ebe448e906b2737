// The server renders all markup. This sends forms without leaving the page, so that a refusal loses
// neither text nor file, fetches the parts that take time, and keeps the pages of jobs up to date.

const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

async function ask(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The service does not answer. Is it still running?");
  });
  if (response.ok || response.status === 304) return response;
  if (response.status === 401 && !one("#sign-in")) {
    throw new Error("You are signed out. Sign in from another tab, then try again here.");
  }
  const { error } = await response.json().catch(() => ({}));
  const message = error?.message ?? `The service answered ${response.status}.`;
  throw Object.assign(new Error(message), { field: error?.details[0]?.where });
}

function say(place, kind, text) {
  const message = Object.assign(document.createElement("p"), { className: kind, textContent: text });
  message.setAttribute("role", kind === "waiting" ? "status" : "alert");
  place.replaceChildren(message);
  place.hidden = false;
}

const complain = (place, error) => say(place, "notice error", error.message);

async function fetchMarkup(url, options) {
  const response = await ask(url, options);
  if (!response.redirected) return response.text();
  location.reload(); // Signed out: the page itself leads to the sign-in form, and back.
  return new Promise(() => {});
}

// Forms

function reveal(field) {
  for (let part = field; part; part = part.parentElement) if (part.matches("details")) part.open = true;
}

function checkInput(form) {
  for (const input of all("[data-limit]", form)) {
    const [[file], limit] = [input.files, Number(input.dataset.limit)];
    if (file?.size === 0) throw new Error(`${file.name} is empty.`);
    if (file?.size > limit) throw new Error(`${file.name} is above the limit of ${limit >> 20} MiB.`);
  }
  const { workload } = form.elements;
  if (workload && !workload.disabled && !workload.value.trim()) throw new Error("Choose a file, or paste a workload.");
}

// The buttons stay off from the first click until the next page has come, so a question is sent only once.
function setUpSending(form) {
  const [answer, buttons] = [one("#answer"), all("button:enabled:not([type=button])", form)];
  const setBusy = (busy) => buttons.forEach((button) => (button.disabled = busy));
  const send = async (button, goTo) => {
    const body = new FormData(form, button);
    setBusy(true);
    try {
      checkInput(form);
      say(answer, "waiting", button.dataset.waiting);
      answer.scrollIntoView({ block: "nearest" });
      const url = button.getAttribute("formaction") ?? form.getAttribute("action");
      const response = await ask(url, { method: "POST", body });
      if (response.redirected) return goTo(response.url);
      answer.innerHTML = await response.text();
      answer.scrollIntoView();
    } catch (error) {
      complain(answer, error);
      const field = form.elements[error.field] ?? form.elements[`${error.field}_text`];
      reveal(field);
      field?.focus();
      answer.scrollIntoView({ block: "nearest" });
    }
    setBusy(false);
  };
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    send(event.submitter, (url) => location.assign(url));
  });
  // The browser cannot point at a bad field inside a closed section.
  form.addEventListener("invalid", (event) => reveal(event.target), true);
  addEventListener("pageshow", ({ persisted }) => {
    if (!persisted) return;
    setBusy(false);
    answer.hidden = true;
  });
  // A link has brought the question. Back must lead to that link, and not ask again.
  if ("ask" in form.dataset) send(buttons[0], (url) => location.replace(url));
}

function setUpWorkload(form) {
  const { file, workload } = form.elements;
  const [example, remove] = [one("#example"), one("#remove-file")];
  const update = () => {
    workload.disabled = file.files.length > 0;
    remove.hidden = !workload.disabled;
    example.hidden = workload.disabled || workload.value.trim() !== "";
  };
  form.addEventListener("input", update);
  addEventListener("pageshow", update);
  update();
  remove.addEventListener("click", () => {
    file.value = "";
    update();
  });
  example.addEventListener("click", () => {
    workload.value = "";
    for (const [name, value] of Object.entries(JSON.parse(example.dataset.example))) {
      form.elements[name].value ||= value;
      reveal(form.elements[name]);
    }
    update();
  });

  // A file dropped anywhere is taken, since the browser would otherwise leave the page to show it.
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files") || event.target.type === "file") return;
      event.preventDefault();
      form.classList.toggle("dragging", type === "dragover");
      if (type !== "drop") return;
      if (event.dataTransfer.files.length > 1) return complain(one("#answer"), new Error("Drop one file at a time."));
      file.files = event.dataTransfer.files;
      update();
    });
  }
}

function setUpSignIn(form) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const body = JSON.stringify({ token: one("#token").value });
    ask(form.action, { method: "POST", headers: { "Content-Type": "application/json" }, body })
      .then(() => location.replace(form.dataset.next), (error) => complain(one("#answer"), error));
  });
}

// Live pages

// A browser opens only six connections to a host, so a page asks briefly and holds no event stream.
async function keepUpToDate() {
  let [asked, took] = [performance.now(), 0];
  while (one("[data-version]")) {
    // Watching a large job must not take the server's time from it.
    await pause(Math.max(1000, 4 * took));
    if (document.hidden && performance.now() - asked < 15_000) continue;
    asked = performance.now();
    const headers = { "If-None-Match": one("[data-version]").dataset.version };
    const markup = await fetchMarkup(location.href, { headers }).catch(() => null);
    one("#connection").hidden = markup !== null;
    if (markup) show(new DOMParser().parseFromString(markup, "text/html"));
    took = performance.now() - asked;
  }
}

// An update keeps what the reader has opened or scrolled, and the parts that have not changed.
function show(fresh) {
  document.title = fresh.title;
  const place = (table) => table.closest("[id]").id;
  for (const part of all("[data-live]", fresh)) {
    const shown = document.getElementById(part.id);
    for (const { id, open } of all("details[id]", shown)) fresh.getElementById(id)?.toggleAttribute("open", open);
    if (shown.isEqualNode(part)) continue;
    const scrolled = new Map(all(".scroll", shown).map((table) => [place(table), table.scrollLeft]));
    shown.replaceWith(part);
    for (const table of all(".scroll", part)) table.scrollLeft = scrolled.get(place(table)) ?? 0;
  }
}

async function copy(button) {
  const text = button.previousElementSibling;
  getSelection().selectAllChildren(text);
  // The clipboard's own API is withheld from plain HTTP, which is how closed networks serve this.
  button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  await pause(1500);
  button.textContent = "Copy";
}

addEventListener("click", ({ target }) => {
  if (target.matches(".snippet button")) copy(target);
  if (target.matches("[data-send]")) {
    ask(target.dataset.send, { method: target.dataset.method })
      .then(() => location.reload(), (error) => complain(one("#trouble"), error));
  }
});

addEventListener("input", ({ target }) => {
  if (target.id === "zoom") one(".timeline").style.setProperty("--zoom", 2 ** target.value);
});

// After Back, a filter must show what its rows were chosen by, and not what was typed last.
addEventListener("pageshow", () => all("form[role=search]").forEach((form) => form.reset()));

for (const place of all("[data-load]")) {
  fetchMarkup(place.dataset.load).then((markup) => (place.innerHTML = markup), (error) => complain(place, error));
}
all("#workload-form").forEach(setUpWorkload);
all("form[data-part]").forEach(setUpSending);
all("#sign-in").forEach(setUpSignIn);
keepUpToDate();
