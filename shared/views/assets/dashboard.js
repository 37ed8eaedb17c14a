// The server draws every page. This keeps one up to date, and sends its buttons to the API.

const BETWEEN_POLLS_MS = 2000;
// A page that is slow to draw is asked for less often.
const REST_PER_WORK = 5;
const LEAST_REST_MS = 400;

const main = document.querySelector("main");
const offline = document.querySelector("#offline");
const problem = document.querySelector("#problem");
const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

/** Makes `old` like `fresh` in place, so that focus, scrolling, typing and open details stay. */
function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const [olds, freshes] = [[...old.childNodes], [...fresh.childNodes]];
  freshes.forEach((child, at) => (olds[at] ? morph(olds[at], child) : old.append(child)));
  olds.slice(freshes.length).forEach((child) => child.remove());
}

async function redraw() {
  const response = await fetch(location.href);
  // The run is deleted, or the token has changed.
  if ([401, 404].includes(response.status)) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  document.title = page.title;
  morph(main, page.querySelector("main"));
}

let isStale = false;
let isRefreshing = false;

/** Redraws once more, however often it is called meanwhile, and tries until that works. */
async function refresh() {
  isStale = true;
  if (isRefreshing) return;
  isRefreshing = true;
  while (isStale) {
    isStale = false;
    const start = performance.now();
    offline.hidden = await redraw().then(() => true, () => false);
    isStale ||= !offline.hidden;
    const rest = offline.hidden ? REST_PER_WORK * (performance.now() - start) : BETWEEN_POLLS_MS;
    await sleep(Math.min(Math.max(rest, LEAST_REST_MS), 5 * BETWEEN_POLLS_MS));
  }
  isRefreshing = false;
}

function follow(address) {
  let source;
  let status;
  function connect() {
    source?.close();
    // A browser has few connections to a server, so a page that is out of sight holds none.
    if (document.hidden) return;
    let hasEnded = false;
    source = new EventSource(address);
    source.addEventListener("status", ({ data }) => {
      if (data !== status) refresh();
      status = data;
    });
    source.addEventListener("end", () => (hasEnded = true));
    source.addEventListener("error", () => {
      if (!hasEnded) refresh();
      hasEnded = false;
      // The browser resumes a broken stream by itself, but not one that a proxy refused.
      if (source.readyState === EventSource.CLOSED) setTimeout(connect, BETWEEN_POLLS_MS);
    });
  }
  document.addEventListener("visibilitychange", connect);
  connect();
}

function complain(words) {
  problem.textContent = words;
  problem.hidden = !words;
}

/** Says whether the server did it. */
async function post(address, { body = {}, headers } = {}) {
  complain("");
  document.body.ariaBusy = true;
  try {
    const response = await fetch(address, {
      method: "POST",
      headers: { "Content-Type": "application/json", ...headers },
      body: JSON.stringify(body),
    });
    if (response.ok) return true;
    const { message, hint } = await response.json();
    complain(headers ? "That is not the server’s token." : `Not done: ${message}. Hint: ${hint}`);
  } catch {
    complain("The server did not answer.");
  } finally {
    document.body.ariaBusy = null;
  }
  return false;
}

async function answer(form, choice) {
  const comment = form.elements.comment.value.trim() || null;
  if (choice === "revise" && !comment) {
    complain("Write a comment that says what to change.");
    return form.elements.comment.focus();
  }
  await post(form.dataset.answer, { body: { choice, comment } });
  refresh();
}

async function signIn(form) {
  const headers = { Authorization: `Bearer ${form.elements.token.value.trim()}` };
  if (await post("/sign-in", { headers })) location.reload();
}

main.addEventListener("click", async ({ target }) => {
  const { post: address, confirm: question } = target.closest("[data-post]")?.dataset ?? {};
  if (!address || document.body.ariaBusy || (question && !confirm(question))) return;
  await post(address);
  refresh();
});

main.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.id === "sign-in") signIn(event.target);
  else answer(event.target, event.submitter.value);
});

if (main.dataset.events) follow(main.dataset.events);
if ("poll" in main.dataset) setInterval(() => document.hidden || refresh(), BETWEEN_POLLS_MS);
