// Keeps each answer on the device until the server has committed it, and carries on to the next sheet meanwhile.

const bar = document.getElementById("outbox");
const seat = bar.dataset.seat;
const PREFIX = "tare-outbox ";
const RETRY_MS = 3000;
const patience = () => AbortSignal.timeout(6000);

// Sheets fetched ahead of time, and those answered since this page loaded.
const ahead = new Map();
const answered = new Set();
let obstacle = "";
let saved = "";
let sending = Promise.resolve();

// One key an answer, so that two tabs cannot overwrite each other's.
function entries() {
  const own = seat ? `${PREFIX}${seat} ` : PREFIX;
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(own));
  return keys.map((key) => ({ ...JSON.parse(localStorage.getItem(key)), key })).sort((a, b) => a.at - b.at);
}

const store = (entry) => localStorage.setItem(entry.key, JSON.stringify(entry));

function say(kind, text, control) {
  const line = Object.assign(document.createElement("p"), { className: kind, textContent: text });
  if (control) line.append(control);
  return line;
}

const link = (href, textContent) => Object.assign(document.createElement("a"), { href, textContent });

function report() {
  const all = entries();
  const waiting = all.filter((entry) => !entry.problem).length;
  const lines = saved ? [say("", saved)] : [];
  if (waiting && (obstacle || !seat)) {
    const kept = `Not saved yet: ${waiting === 1 ? "1 answer is" : `${waiting} answers are`} kept on this device`;
    if (!seat) lines.push(say("kept", `${kept}, and will be sent when you sign in again.`));
    else if (obstacle === "sign-in") lines.push(say("kept", `${kept}, because your sign-in has ended.`, link("/join", "Sign in again")));
    else lines.push(say("kept", `${kept}, and will be sent as soon as Tare can be reached.`));
  }
  for (const entry of all.filter((each) => each.problem && seat)) {
    const dismiss = Object.assign(document.createElement("button"), { className: "link", textContent: "Dismiss" });
    dismiss.onclick = () => (localStorage.removeItem(entry.key), report());
    const line = say("refused", `Your answer on ${entry.name} was not saved. ${entry.problem}`, link(entry.url, "Open it"));
    line.append(dismiss);
    lines.push(line);
  }
  // An unchanged status must not be announced again.
  if (lines.map((line) => line.textContent).join("") !== bar.textContent) bar.replaceChildren(...lines);
}

async function send(entry) {
  const response = await fetch(entry.url, {
    method: "POST",
    body: new URLSearchParams(entry.body),
    headers: { Accept: "application/json" },
    redirect: "manual",
    signal: patience(),
  });
  if (response.type === "opaqueredirect") return "sign-in";
  // Either the question has been withdrawn, or somebody else has since signed in on this device.
  const unknown = response.status === 404;
  if (unknown && !(await fetchPage("/assess").catch(() => null))) return "sign-in";
  // Anything but Tare's own JSON, such as a Wi-Fi portal's page, throws here and leaves the answer waiting.
  const outcome = unknown ? { problem: "You are no longer asked about that trial." } : await response.json();
  if (!outcome.saved && !outcome.problem) return "network";
  if (JSON.parse(localStorage.getItem(entry.key))?.at !== entry.at) return "";
  if (outcome.saved) {
    localStorage.removeItem(entry.key);
    saved = `Saved: ${entry.name}.`;
  } else {
    store({ ...entry, problem: outcome.problem, correctable: response.status === 422 });
  }
  return "";
}

function flush() {
  sending = sending.then(async () => {
    obstacle = "";
    for (const entry of entries().filter((each) => seat && !each.problem)) {
      obstacle = await send(entry).catch(() => "network");
      if (obstacle) break;
    }
    report();
  });
  return sending;
}

async function fetchPage(url) {
  const response = await fetch(url, { signal: patience() });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok || page.getElementById("outbox")?.dataset.seat !== seat) throw new Error("Not this assessor's page");
  return { url: response.url, page };
}

function show({ url, page }) {
  document.querySelector("main").replaceWith(document.adoptNode(page.querySelector("main")));
  document.title = page.title;
  history.pushState(null, "", url);
  scrollTo(0, 0);
  document.querySelector("h1").focus({ preventScroll: true });
  document.dispatchEvent(new Event("sheet-shown"));
  htmx.process(document.querySelector("main"));
  prepare();
}

async function prepare() {
  const form = document.querySelector("form[data-next]");
  if (!form) return;
  restore(form);
  for (const url of form.dataset.ahead.split(" ").filter(Boolean)) {
    if (ahead.has(url) || answered.has(url)) continue;
    const sheet = await fetchPage(url).catch(() => null);
    if (!sheet || !form.isConnected) return;
    if (sheet.url.endsWith(url)) ahead.set(url, sheet);
  }
}

// Puts an unsent answer back in its form.
function restore(form) {
  const entry = entries().findLast((each) => each.url === form.getAttribute("action") && (!each.problem || each.correctable));
  if (!entry) return;
  const values = new URLSearchParams(entry.body);
  if (values.get("strategy") !== form.dataset.strategy) return;
  for (const field of form.querySelectorAll("input:not([name='sheet']), textarea")) {
    if (field.type === "checkbox") field.checked = values.getAll(field.name).includes(field.value);
    else field.value = values.get(field.name) ?? "";
  }
  form.querySelector(".certainty")?.toggleAttribute("hidden", !entry.correctable && !values.has("certain"));
  form.dispatchEvent(new Event("input"));
}

async function submit(form, entry) {
  saved = "";
  // While the server is out of reach, the timer does the waiting and the assessor carries on.
  if (obstacle) report();
  else await flush();
  const outcome = entries().find((each) => each.key === entry.key);
  if (outcome?.correctable) {
    // The server draws the errors beside their fields.
    localStorage.removeItem(entry.key);
    return form.submit();
  }
  if (outcome?.problem) return scrollTo(0, 0);
  answered.add(entry.url);
  ahead.delete(entry.url);
  const next = obstacle ? null : await fetchPage(form.dataset.next).catch(() => null);
  const unsent = new Set(entries().map((each) => each.url));
  const sheet = next ?? [...ahead].find(([url]) => !answered.has(url) && !unsent.has(url))?.[1];
  if (sheet) {
    ahead.delete(new URL(sheet.url).pathname);
    return show(sheet);
  }
  form.querySelector(".read-back").textContent = "Your answer is kept. This page will move on when Tare can be reached.";
  form.dataset.stranded = "";
  form.addEventListener("input", () => delete form.dataset.stranded, { once: true });
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if ("needsEmptyOutbox" in form.dataset && entries().some((entry) => !entry.problem || entry.correctable)) {
    event.preventDefault();
    return alert("Some of your answers are not saved yet. See the message at the top of the page.");
  }
  if (!form.dataset.next) return;
  const url = form.getAttribute("action");
  const body = new URLSearchParams(new FormData(form, event.submitter));
  const entry = { key: `${PREFIX}${seat} ${url} ${body.get("submission")}`, url, body: `${body}`, name: form.dataset.name, at: Date.now() };
  // If the device has no storage this throws, and the form is posted in the ordinary way.
  if (!form.ariaBusy) store(entry);
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  await submit(form, entry).finally(() => (form.ariaBusy = null));
});

async function retry() {
  if (entries().some((entry) => !entry.problem)) await flush();
  else obstacle = "";
  const stranded = document.querySelector("form[data-stranded]");
  if (stranded && !obstacle) await fetchPage(stranded.dataset.next).then(show, () => {});
}

async function keepTrying() {
  await retry();
  setTimeout(keepTrying, RETRY_MS);
}

addEventListener("online", flush);
addEventListener("storage", report);
addEventListener("popstate", () => location.hash || location.reload());
prepare();
report();
keepTrying();
