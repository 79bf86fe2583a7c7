// Texts and labels reach the page only as text nodes, never as markup.
"use strict";

const MOST_BARS = 20;
const byId = (id) => document.getElementById(id);
const lines = (text) => text.split("\n").filter((line) => line.trim());

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function bars(rows) {
  const scale = Math.max(1, ...rows.map((row) => row.score));
  const nodes = rows.slice(0, MOST_BARS).map(({ label, score, selected }) => {
    const bar = element("div", "bar");
    bar.style.width = `${(100 * Math.max(score, 0)) / scale}%`;
    const cells = [element("bdi", "name", label), element("div", "track", bar), element("span", "score", score.toFixed(3))];
    return element("div", selected ? "row selected" : "row", ...cells);
  });
  if (rows.length > MOST_BARS) nodes.push(element("p", "quiet", `and ${rows.length - MOST_BARS} more`));
  return nodes;
}

function marked(text, spans) {
  const letters = [...text]; // Offsets count code points, and a string's indices do not.
  const labels = [...new Set(spans.map((span) => span.label))].sort();
  const paragraph = element("p", "marked");
  paragraph.dir = "auto";
  let done = 0;
  for (const { label, start, end, score } of spans) {
    const mark = element("mark", "", letters.slice(Math.max(done, start), end).join(""));
    mark.dataset.label = `${label} ${score.toFixed(2)}`;
    mark.style.setProperty("--hue", 210 + 137 * labels.indexOf(label));
    paragraph.append(letters.slice(done, start).join(""), mark);
    done = end;
  }
  paragraph.append(letters.slice(done).join(""));
  return paragraph;
}

// A word is blue if it speaks for the answer and orange if against, and deeper as it weighs more.
function coloured(text, words, heaviest) {
  const letters = [...text];
  const paragraph = element("p", "marked");
  paragraph.dir = "auto";
  let done = 0;
  for (const { start, end, weight } of words) {
    const word = element("span", weight < 0 ? "word against" : "word", letters.slice(start, end).join(""));
    word.title = weight.toFixed(2);
    word.style.setProperty("--depth", Math.abs(weight) / heaviest);
    paragraph.append(letters.slice(done, start).join(""), word);
    done = end;
  }
  paragraph.append(letters.slice(done).join(""));
  return paragraph;
}

function explanation({ words, scores }, texts) {
  const heaviest = words.reduce((most, word) => Math.max(most, Math.abs(word.weight)), Number.MIN_VALUE);
  const parts = texts.map((text, i) => coloured(text, words.filter((word) => (word.part ?? 0) === i), heaviest));
  const [best] = Object.entries(scores ?? {}).sort((a, b) => b[1] - a[1]);
  const answer = best ? element("bdi", "", best[0]) : "a higher value";
  const key = element("p", "quiet", "Blue words speak for ", answer, ", and orange ones against it.");
  return element("div", "explanation", ...parts, key);
}

const orElse = (found, otherwise) => (found ? [] : [element("p", "quiet", otherwise)]);

// Each names its fields, has an example for them, makes a request of their texts, and shows the answer.
const MODES = {
  Classify: {
    fields: ["Text"],
    example: ["I ordered a new card two weeks ago, and it still has not come."],
    request: (text) => ["predict", { inputs: text }],
    show: bars,
    explains: true,
  },
  "Score a pair": {
    fields: ["First text", "Second text"],
    example: ["A man is playing a guitar.", "Someone is making music."],
    request: (first, second) => ["predict", { inputs: { text: first, text_pair: second } }],
    show: bars,
    explains: true,
  },
  Rerank: {
    fields: ["Query", "Texts to rank, one a line"],
    example: ["How long does a new card take to arrive?", "Exchange rates change daily.\nA new card arrives within a week."],
    request: (query, texts) => ["rerank", { query, texts: lines(texts), return_text: true }],
    show: (ranks) => bars(ranks.map(({ text, score }) => ({ label: text, score }))),
  },
  Compare: {
    fields: ["Text", "Texts to compare it with, one a line"],
    example: ["Where is my card?", "What is the exchange rate?\nMy card has not come."],
    request: (text, others) => ["similarity", { inputs: { source_sentence: text, sentences: lines(others) } }],
    show: (scores, _, others) =>
      bars(lines(others).map((label, i) => ({ label, score: scores[i] })).sort((a, b) => b.score - a.score)),
  },
  "Find entities": {
    fields: ["Text"],
    example: ["Maria Lopez works for Siemens in Lisbon."],
    request: (text) => ["predict", { inputs: text }],
    show: ({ entities }, text) => [marked(text, entities), ...orElse(entities.length, "The model finds no entity.")],
  },
  Answer: {
    fields: ["Question", "Context"],
    example: ["Where does Maria work?", "Maria Lopez lives in Porto and works in Lisbon."],
    request: (question, context) => ["predict", { inputs: { question, context } }],
    show: (span, _, context) => [
      marked(context, span.answer ? [{ ...span, label: "answer" }] : []),
      ...orElse(span.answer, "The model finds no answer."),
    ],
  },
  "Fill masks": {
    fields: ["Text, with [MASK] for each word to guess"],
    example: ["The cat sat on the [MASK]."],
    request: (text) => ["predict", { inputs: text }],
    show: ({ masks }) =>
      masks.flatMap((guesses, i) => [
        element("h2", "", `[MASK] ${i + 1}`),
        ...bars(guesses.map(({ token, score }) => ({ label: token, score }))),
      ]),
  },
  Ask: {
    fields: ["Text"],
    example: ["Maria Lopez ordered a new card in Lisbon."],
    request: (text) => ["predict", { inputs: text }],
    show: (answer) => [element("pre", "", JSON.stringify(answer, null, 2))],
  },
};

// A job that has no view of its own shows its answer as it is.
function modesFor(info) {
  if (info.task === "embedding") return ["Compare"];
  if (info.task === "fill-mask") return ["Fill masks", "Compare"];
  if (info.task === "tagging") return ["Find entities"];
  if (info.task === "question-answering") return ["Answer"];
  if (!["classification", "regression", "multi-label"].includes(info.task)) return ["Ask"];
  if (info.model_type.reranker) return ["Rerank", "Score a pair"];
  if (!info.takes_pairs) return ["Classify"];
  return info.routes.includes("/rerank") ? ["Score a pair", "Rerank"] : ["Score a pair"];
}

// Routes are relative, so the page also works below a proxy's prefix.
async function call(route, body) {
  const key = byId("key").value.trim();
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(route, body ? { method: "POST", headers, body } : { headers });
  byId("unlock").hidden = response.status !== 401;
  if (response.status === 401) throw new Error(key ? "That is not the server's key." : "");
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return [answer, response.headers];
}

// A tagger's classes are the kinds of entity, without the marks for where one begins.
function classesOf(info) {
  const labels = Object.values(info.model_type.classifier?.id2label ?? {});
  if (info.task === "tagging")
    return [...new Set(labels.filter((tag) => tag !== "O").map((tag) => tag.replace(/^[BIESLU]-/, "")))];
  return ["classification", "multi-label"].includes(info.task) ? labels : [];
}

function showClasses(info) {
  const classes = classesOf(info);
  byId("classes-name").textContent = classes.length === 1 ? "1 class" : `${classes.length} classes`;
  byId("class-list").replaceChildren(...classes.map((name) => element("li", "", element("bdi", "", name))));
  byId("classes").hidden = classes.length === 0;
}

// The route and the body for what the fields hold.
function currentRequest() {
  const [route, fields] = MODES[byId("mode").value].request(byId("first").value, byId("second").value);
  return [route, JSON.stringify(fields)];
}

// An example takes the place only of another example, and never of what the user wrote.
function showExample(example) {
  ["first", "second"].map(byId).forEach((field, i) => {
    const isUntouched = field.value === field.defaultValue;
    field.defaultValue = example[i] ?? "";
    if (isUntouched) field.value = field.defaultValue;
  });
}

function showFields() {
  const { fields, example } = MODES[byId("mode").value];
  const [first, second] = fields;
  byId("first-name").textContent = first;
  byId("second-name").textContent = second ?? "";
  byId("second-field").hidden = !second;
  byId("second").required = Boolean(second);
  showExample(example);
  showCommand();
}

async function start() {
  const [info] = await call("info");
  byId("model").textContent = document.title = info.model_id;
  byId("about").textContent = `${info.task}, in ${info.model_dtype} on the ${info.accelerator}. Served by Levin ${info.version}.`;
  showClasses(info);
  const modes = modesFor(info);
  byId("mode").replaceChildren(...modes.map((name) => new Option(name)));
  byId("mode-field").hidden = modes.length === 1;
  showFields();
  byId("ask").hidden = false;
  byId("first").focus();
}

function showCommand() {
  const [route, body] = currentRequest();
  const quoted = (word) => `'${word.replaceAll("'", "'\\''")}'`;
  const key = byId("key").value ? ' -H "Authorization: Bearer $LEVIN_API_KEY"' : "";
  const url = new URL(route, location.href).href;
  byId("command").textContent = `curl ${quoted(url)}${key} -H 'Content-Type: application/json' -d ${quoted(body)}`;
  byId("call").hidden = false;
}

async function ask() {
  const mode = MODES[byId("mode").value];
  const texts = [byId("first").value, byId("second").value];
  const [route, body] = currentRequest();
  const began = performance.now();
  byId("result").replaceChildren();
  const [answer, headers] = await call(route, body);
  const cut = headers.has("X-Truncated-Texts") ? " A text was too long, and the model read only a part of it." : "";
  const note = element("p", "quiet", `${Math.round(performance.now() - began)} ms.${cut}`);
  byId("result").replaceChildren(...mode.show(answer, ...texts), note);
  showCommand();
  if (!mode.explains) return;
  // The words take far longer than the scores, and so come second.
  const words = await call(route, JSON.stringify({ ...JSON.parse(body), explain: true })).then(
    ([explained]) => explanation(explained, texts.slice(0, mode.fields.length)),
    (error) => element("p", "quiet", `The words are not coloured: ${error.message}`),
  );
  byId("result").prepend(words);
}

const attempt = (work) => async (event) => {
  event?.preventDefault();
  byId("error").textContent = "";
  byId("run").disabled = true;
  await work().catch((error) => (byId("error").textContent = error.message));
  byId("run").disabled = false;
};

byId("unlock").addEventListener("submit", attempt(start));
byId("ask").addEventListener("submit", attempt(ask));
byId("ask").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("run").click();
});
byId("mode").addEventListener("change", showFields);
byId("ask").addEventListener("input", showCommand);
attempt(start)();
