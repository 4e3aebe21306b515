// Whatever a user, a model or a book says goes into the page as text nodes.

const $ = (id) => document.getElementById(id);
const tabs = [...document.querySelectorAll("[role=tab]")];
const EXPECTED_BITS = 4, ASTONISHING_BITS = 32, EXCERPT = 220, LOOKED_UP_WORDS = 40;

let about;
let writing = null; // What aborts the text being written.
let messages = [];

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

async function call(path, body, signal) {
  const key = sessionStorage.getItem("key");
  const response = await fetch(`v1/${path}`, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) },
    body: body && JSON.stringify(body),
    signal,
  });
  if (response.ok) return response;
  if (response.status === 401) {
    $("unlock").hidden = false;
    $("key").focus();
    throw new Error(key ? "That is not the key." : "");
  }
  const said = await response.json().catch(() => null);
  throw new Error(said?.error?.message ?? `The server answered with status ${response.status}.`);
}

const ask = async (path, body) => (await call(path, body)).json();

/** A handler whose failure is shown on the page. */
const action = (work) => async (event) => {
  event?.preventDefault();
  $("problem").hidden = true;
  try {
    await work(event);
  } catch (error) {
    $("problem").textContent = error instanceof TypeError ? "The server does not answer." : error.message;
    $("problem").hidden = !error.message;
  }
};

function show(view) {
  for (const tab of tabs) {
    const chosen = tab.id === `tab-${view}`;
    tab.setAttribute("aria-selected", chosen);
    tab.tabIndex = chosen ? 0 : -1;
    $(tab.getAttribute("aria-controls")).hidden = !chosen;
  }
  $("settings").hidden = view !== "converse" && view !== "continue";
  $("look-up").hidden = true;
}

// Writing

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let held = "";
  for (let part; !(part = await reader.read()).done; ) {
    const whole = (held + part.value).split("\n\n");
    held = whole.pop();
    for (const data of whole.map((event) => event.slice("data: ".length))) {
      if (data === "[DONE]") return;
      yield JSON.parse(data);
    }
  }
  throw new Error("The server broke off its reply.");
}

function sampling() {
  const given = [...new FormData($("sampling"))].filter(([, value]) => value !== "");
  return Object.fromEntries(given.map(([name, value]) => [name, Number(value)]));
}

function setWriting(controller, target) {
  writing = controller;
  target.setAttribute("aria-busy", Boolean(writing));
  for (const button of document.querySelectorAll("[data-idle]")) {
    button.textContent = writing ? "Stop" : button.dataset.idle;
  }
}

async function write(path, body, target) {
  setWriting(new AbortController(), target);
  target.classList.remove("cut");
  try {
    const response = await call(path, { ...sampling(), ...body, stream: true }, writing.signal);
    for await (const { choices, error } of events(response)) {
      if (error) throw new Error(error.message);
      const following = innerHeight + scrollY > document.body.scrollHeight - 200;
      target.append(choices[0].text ?? choices[0].delta.content);
      target.classList.toggle("cut", choices[0].finish_reason === "length");
      if (following && target.checkVisibility?.() !== false) scrollTo(0, document.body.scrollHeight);
    }
  } catch (error) {
    if (error.name !== "AbortError") throw error;
  } finally {
    target.normalize();
    setWriting(null, target);
  }
}

function addTurn(role, content) {
  const words = element("p", role === "user" ? "" : "written", content);
  const speaker = role === "user" ? "You" : String(about.vintage.cutoff ?? "Model");
  $("dialogue").append(element("div", `turn ${role}`, element("b", "", speaker), words));
  return words;
}

function showDialogueControls() {
  $("openers").hidden = messages.length > 0;
  $("again").hidden = $("afresh").hidden = messages.length === 0 || Boolean(writing);
}

async function answer() {
  const words = addTurn("assistant", "");
  const written = write("chat/completions", { messages }, words);
  showDialogueControls();
  scrollTo(0, document.body.scrollHeight);
  try {
    await written;
  } finally {
    messages.push({ role: "assistant", content: words.textContent });
    showDialogueControls();
  }
}

function say(content) {
  if (writing || !content) return;
  $("message").value = "";
  messages.push({ role: "user", content });
  addTurn("user", content);
  return answer();
}

async function carryOn(prompt) {
  $("passage").hidden = $("further").hidden = false;
  await write("completions", { prompt }, $("carried"));
}

$("say").onsubmit = action(() => (writing ? writing.abort() : say($("message").value.trim())));
for (const opener of $("openers").querySelectorAll("button")) {
  opener.onclick = action(() => ($("message").focus(), say(opener.textContent)));
}
$("again").onclick = action(() => {
  if (writing) return;
  messages.pop();
  $("dialogue").lastChild.remove();
  $("message").focus();
  return answer();
});
$("afresh").onclick = () => {
  messages = [];
  $("dialogue").replaceChildren();
  showDialogueControls();
  $("message").focus();
};
$("begin").onsubmit = action(() => {
  if (writing) return writing.abort();
  $("given").textContent = $("beginning").value;
  $("carried").textContent = "";
  return carryOn($("beginning").value);
});
// The model sees only the end of a long passage anyway.
$("further").onclick = action(() => writing || carryOn($("passage").textContent.slice(-8000)));

// Surprise

function shaded({ text, bits }) {
  const word = element("span", "", text.trimStart());
  const depth = Math.min(1, Math.max(0, (bits - EXPECTED_BITS) / (ASTONISHING_BITS - EXPECTED_BITS)));
  word.style.setProperty("--depth", (0.85 * depth ** 1.5).toFixed(3));
  word.title = `${bits.toFixed(1)} bits`;
  word.onclick = () => ($("verdict").textContent = `“${word.textContent}” cost ${word.title}.`);
  return [text.slice(0, text.length - word.textContent.length), word];
}

$("weigh").onsubmit = action(async () => {
  const text = $("trial").value;
  const { words } = await ask("surprise", { text });
  const perByte = words.reduce((sum, { bits }) => sum + bits, 0) / new Blob([text]).size;
  const most = [...words].sort((one, other) => other.bits - one.bits).slice(0, 3);
  const named = most.map(({ text, bits }) => `“${text.trim()}” (${bits.toFixed(0)} bits)`).join(", ");
  $("weighed").hidden = words.length === 0;
  $("shaded").replaceChildren(...words.flatMap(shaded));
  $("verdict").textContent = `${perByte.toFixed(2)} bits per byte. Least expected: ${named}.`;
});

// Sources

function hit({ title, author, year, page, text, matches }) {
  // The server counts characters as code points.
  const letters = [...text];
  const part = (start, end) => letters.slice(start, end).join("");
  const first = letters.lastIndexOf(" ", Math.max(0, matches[0][0] - EXCERPT)) + 1;
  const space = letters.indexOf(" ", matches[0][1] + EXCERPT);
  const last = space < 0 ? letters.length : space;
  const quotation = element("blockquote", "", first > 0 ? "… " : "");
  let at = first;
  for (const [start, end] of matches.filter(([, end]) => end <= last)) {
    quotation.append(part(at, start), element("mark", "", part(start, end)));
    at = end;
  }
  quotation.append(part(at, last).trimEnd(), last < letters.length ? " …" : "");
  const origin = [author, year, page !== null && `page ${page}`].filter(Boolean).join(" · ");
  return element("article", "", element("h2", "", title), element("p", "note", origin), quotation);
}

function showHits({ total, hits }, preface = "") {
  const count = total === 1 ? "One passage" : `${total ? total.toLocaleString("en") : "No"} passages`;
  const shown = total > hits.length ? `; the best ${hits.length} follow` : "";
  $("found").textContent = `${preface}${count} found${shown}.`;
  $("hits").replaceChildren(...hits.map(hit));
}

function selectedPhrase() {
  const selection = getSelection();
  const within = [...document.querySelectorAll(".written")].some((w) => selection.containsNode(w, true));
  return within ? selection.toString().replace(/["“”„«»]/g, " ").trim() : "";
}

$("find").onsubmit = action(async () => showHits(await ask("search", { query: $("query").value })));
document.onselectionchange = () => {
  const phrase = about?.has_corpus ? selectedPhrase() : "";
  // Pressing the button may itself undo the selection.
  if (phrase) $("look-up").dataset.phrase = phrase;
  if (phrase || !$("look-up").matches(":active, :focus")) $("look-up").hidden = !phrase;
};
$("look-up").onpointerdown = (event) => event.preventDefault();
$("look-up").onclick = action(async () => {
  const words = $("look-up").dataset.phrase.split(/\s+/).slice(0, LOOKED_UP_WORDS).join(" ").slice(0, 1990);
  show("sources");
  $("tab-sources").focus();
  $("query").value = `"${words}"`;
  const exact = await ask("search", { query: $("query").value });
  if (exact.total) return showHits(exact);
  showHits(await ask("search", { query: words, any_word: true }), "No source has that phrase. With some of its words: ");
});

// The frame

for (const tab of tabs) {
  tab.onclick = () => show(tab.getAttribute("aria-controls"));
  tab.onkeydown = (event) => {
    const offered = tabs.filter((each) => !each.hidden);
    const at = offered.indexOf(tab);
    const to = { ArrowLeft: at - 1, ArrowRight: (at + 1) % offered.length, Home: 0, End: -1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    offered.at(to).focus();
    offered.at(to).click();
  };
}
for (const area of document.querySelectorAll("textarea")) {
  area.onkeydown = (event) => {
    const sends = area.id === "message" ? !event.shiftKey : event.ctrlKey || event.metaKey;
    if (event.key !== "Enter" || !sends || event.isComposing) return;
    event.preventDefault();
    if (!writing) area.form.requestSubmit();
  };
}
document.onkeydown = (event) => event.key === "Escape" && writing ? writing.abort() : undefined;
$("sampling").onsubmit = (event) => event.preventDefault();
$("sampling").oninput = () => {
  for (const output of $("sampling").querySelectorAll("output")) output.value = output.nextSibling.value;
};

async function begin() {
  about = await ask("about");
  const { cutoff, described } = about.vintage;
  const sound = described === `cutoff ${cutoff}`; // The description has no reservation.
  $("unlock").hidden = true;
  $("name").textContent = about.name;
  document.title = $("title").textContent = cutoff === null ? "A Language Model" : `A Voice from ${cutoff}`;
  $("vintage").textContent = sound
    ? `It was taught from texts of ${cutoff} and before.`
    : `${described[0].toUpperCase()}${described.slice(1)}.`;
  // The server has escaped whatever markup the card had.
  $("about").innerHTML = about.card || "<p>This model has no card.</p>";
  $("tab-converse").hidden = !about.is_chat;
  $("tab-sources").hidden = !about.has_corpus;
  $("sampling").max_tokens.max = Math.min(1000, about.max_tokens);
  $("sampling").oninput();
  tabs[0].parentNode.hidden = false;
  show(about.is_chat ? "converse" : "continue");
}

$("unlock").onsubmit = action(() => (sessionStorage.setItem("key", $("key").value.trim()), begin()));
action(begin)();
