// The server renders all markup. This sends forms without leaving the page, so that a refusal loses
// neither text nor file, and fetches the parts that take time.

const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

async function ask(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The service does not answer. Is it still running?");
  });
  if (response.ok) return response;
  if (response.status === 401 && !one("#sign-in")) {
    throw new Error("You are signed out. Sign in from another tab, then try again here.");
  }
  const body = await response.json().catch(() => null);
  throw new Error(body?.error?.message ?? `The service answered ${response.status}.`);
}

function say(place, kind, text) {
  const message = Object.assign(document.createElement("p"), { className: kind, textContent: text });
  message.setAttribute("role", kind === "waiting" ? "status" : "alert");
  place.replaceChildren(message);
  place.hidden = false;
}

const complain = (place, error) => say(place, "notice error", error.message);

async function fetchMarkup(url) {
  const response = await ask(url);
  if (!response.redirected) return response.text();
  location.reload(); // Signed out: the page itself leads to the sign-in form, and back.
  return new Promise(() => {});
}

// The service words its refusals for the command line and the API. Name the form's fields instead.
function inFormTerms(form, message) {
  const { chip } = form.elements;
  const named = [];
  const text = message.replace(/(?:--|body\.)([a-z_-]+)/g, (option, name) => {
    const field = form.elements[name.replaceAll("-", "_")];
    if (!field?.labels?.length) return option;
    named.push(field);
    const words = [...field.labels[0].childNodes].find((node) => node.nodeType === Node.TEXT_NODE);
    return `“${words.data.split(":")[0].trim()}”`;
  });
  named[0]?.closest("details")?.setAttribute("open", "");
  named[0]?.focus();
  if (named[0] === chip && !chip.value) return "Choose a chip: the workload does not name one.";
  return text;
}

function setUpWorkloadForm(form) {
  const { chip, file, workload } = form.elements;
  const [answer, remove] = [one("#answer"), one("#remove-file")];
  const showFile = () => {
    workload.disabled = file.files.length > 0;
    remove.hidden = !workload.disabled;
    if (file.files[0]?.name.toLowerCase().endsWith(".json")) one("#model").open = true;
  };
  const removeFile = () => {
    file.value = "";
    showFile();
  };
  file.addEventListener("change", showFile);
  addEventListener("pageshow", showFile);
  remove.addEventListener("click", removeFile);
  one("#example").addEventListener("click", () => {
    removeFile();
    workload.value = workload.dataset.example;
    chip.value ||= workload.dataset.chip;
  });

  // A file dropped anywhere is taken, since the browser would otherwise leave the page to show it.
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files") || event.target.type === "file") return;
      event.preventDefault();
      form.classList.toggle("dragging", type === "dragover");
      if (type !== "drop") return;
      if (event.dataTransfer.files.length > 1) return complain(answer, new Error("Drop one file at a time."));
      file.files = event.dataTransfer.files;
      showFile();
    });
  }

  // The browser cannot point at a bad field inside a closed section.
  form.addEventListener("invalid", (event) => event.target.closest("details")?.setAttribute("open", ""), true);

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const button = event.submitter;
    const body = new FormData(form, button);
    button.disabled = true;
    try {
      const [chosen, limit] = [file.files[0], Number(file.dataset.limit)];
      if (!chosen && !workload.value.trim()) throw new Error("Paste some shapes, or choose a file.");
      if (chosen?.size === 0) throw new Error(`${chosen.name} is empty.`);
      if (chosen?.size > limit) throw new Error(`${chosen.name} is above the limit of ${limit >> 20} MiB.`);
      say(answer, "waiting", button.dataset.waiting);
      const response = await ask(button.formAction, { method: "POST", body });
      if (response.redirected) {
        answer.hidden = true;
        return location.assign(response.url);
      }
      answer.innerHTML = await response.text();
      one(button.dataset.show ?? "#answer").scrollIntoView();
    } catch (error) {
      complain(answer, new Error(inFormTerms(form, error.message)));
      answer.scrollIntoView({ block: "nearest" });
    } finally {
      button.disabled = false;
    }
  });
  if (workload.defaultValue) form.requestSubmit(one("button[formaction='/advice']", form));
}

function watchJob(url) {
  const events = new EventSource(url);
  let [outdated, refreshing] = [false, false];
  events.onerror = () => {
    one("#connection").hidden = false;
    // The browser tries again by itself, unless it was refused.
    if (events.readyState === EventSource.CLOSED) pause(3000).then(() => location.reload());
  };
  events.onmessage = async (event) => {
    if (!["queued", "running"].includes(JSON.parse(event.data).status)) events.close();
    outdated = true;
    if (refreshing) return;
    refreshing = true;
    while (outdated) {
      const started = performance.now();
      outdated = false;
      try {
        showJob(new DOMParser().parseFromString(await fetchMarkup(location.href), "text/html"));
      } catch {
        outdated = true;
      }
      one("#connection").hidden = !outdated;
      // Watching a large job must not take the server's time from it.
      await pause(Math.max(700, 4 * (performance.now() - started)));
    }
    refreshing = false;
  };
}

// Parts that have not changed stay, so that a click on Cancel or an open section is not lost.
function showJob(fresh) {
  document.title = fresh.title;
  for (const part of all("[data-live]", fresh)) {
    const shown = document.getElementById(part.id);
    for (const { id } of all("details[id][open]", shown)) fresh.getElementById(id)?.setAttribute("open", "");
    if (!shown.isEqualNode(part)) shown.replaceWith(part);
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

for (const place of all("[data-load]")) {
  fetchMarkup(place.dataset.load).then((markup) => (place.innerHTML = markup), (error) => complain(place, error));
}
all("#workload-form").forEach(setUpWorkloadForm);
all("#sign-in").forEach(setUpSignIn);
all("[data-events]").forEach((job) => watchJob(job.dataset.events));
