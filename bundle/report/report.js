"use strict";
// Everything from the run enters the page as a text node, never as markup.
const MOST_OPTIONS = 500;
const MOST_PRINTED = 100;
const PRINTED_LOG_LINES = 10;

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const nodes = new Map(data.nodes.map((node) => [node.id, node]));
const steps = new Map(data.steps);
const [search, list, detail] = ["search", "list", "detail"].map(byId);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(bytes || 1) / 10));
  return power ? `${(bytes / 1024 ** power).toFixed(1)} ${"KMGT"[power - 1]}iB` : `${bytes} B`;
}

const number = (value) => value.toLocaleString("en");
const tag = (word) => word && element("span", `tag ${word}`, word);

function link(id) {
  const made = element("a", "", id);
  made.href = `#node=${encodeURIComponent(id)}`;
  return made;
}

function digest(text) {
  const made = element("code", "", text.slice(0, 12));
  made.title = text;
  return made;
}

function facts(node) {
  const step = steps.get(node.step);
  const software = data.software[node.software] ?? { programs: [], packages: [] };
  const rows = {
    Note: node.reason,
    Replay: node.difference,
    Code: `${node.step}, at ${step.code}`,
    Seed: node.seed,
    Parameters: (node.parameters ?? []).map(([name, value]) => `${name} = ${value}`).join(", "),
    Tools: software.programs.join(", "),
    Packages: software.packages.join(", "),
    Execution: node.key && `${(node.ms / 1000).toFixed(2)} s on ${step.threads} thread${step.threads > 1 ? "s" : ""}` +
      (node.run ? `, in run ${node.run}` : ""),
    "Cache key": node.key && digest(node.key),
  };
  const filled = Object.entries(rows).filter(([, value]) => value);
  return element("dl", "facts", ...filled.flatMap(([name, value]) => [element("dt", "", name), element("dd", "", value)]));
}

function files(title, entries, unlisted, hasOrigin) {
  if (!entries) return [];
  const rows = entries.map(([path, bytes, sha256, producer]) => element("tr", "",
    element("td", "", path.replace(/^<outside>\//, "")),
    element("td", "", hasOrigin && (producer ? link(producer) : "source")),
    element("td", "number", sha256 ? size(bytes) : "folder"),
    element("td", "", sha256 && digest(sha256))));
  return [
    element("h4", "", title),
    element("table", "files", element("tbody", "", ...rows)),
    unlisted > 0 && element("p", "quiet", `${number(unlisted)} more are listed in the run’s records.`),
  ];
}

function logs(node, mostLines) {
  return (node.logs ?? []).flatMap(([name, text, isCut]) => {
    const lines = text.trimEnd().split("\n");
    const block = element("pre", "log", lines.slice(-mostLines).join("\n"));
    block.tabIndex = 0;
    return [element("h4", "", isCut || lines.length > mostLines ? `The end of ${name}` : name), block];
  });
}

function evidenceOf(node, mostLogLines) {
  const code = node.command ?? steps.get(node.step).source;
  const [moreInputs, moreOutputs] = node.unlisted ?? [0, 0];
  return [
    element("h3", "", node.id, " ", tag(node.status), " ", tag(node.verdict)),
    code && element("pre", "", code),
    facts(node),
    ...files("Inputs", node.inputs, moreInputs, true),
    ...files("Outputs", node.outputs, moreOutputs, false),
    ...logs(node, mostLogLines),
  ].filter(Boolean);
}

function fillList(matches) {
  const options = matches.slice(0, MOST_OPTIONS).map((node) => {
    const remarks = [node.status, node.verdict].filter((word) => word && !["ran", "reused", "identical"].includes(word));
    return new Option(remarks.length ? `${node.id} (${remarks.join(", ")})` : node.id, node.id);
  });
  list.replaceChildren(...options);
  byId("count").textContent = `${number(matches.length)} of ${number(nodes.size)} nodes` +
    (matches.length > MOST_OPTIONS ? `; the first ${MOST_OPTIONS} are listed, so type to narrow them` : "");
}

function show(node) {
  detail.replaceChildren(...(node ? evidenceOf(node, Infinity) : [element("p", "quiet", "No node matches.")]));
  if (node) list.value = node.id;
}

const isTroubled = (node) => node.status === "failed" || node.verdict === "different";

function offer(matches, chosen = matches.find(isTroubled) ?? matches[0]) {
  const isListed = matches.indexOf(chosen) < MOST_OPTIONS;
  fillList(isListed ? matches : [chosen, ...matches.filter((node) => node !== chosen)]);
  show(chosen);
}

function followAddress() {
  const [, kind, encoded] = location.hash.match(/^#(node|step)=(.*)$/) ?? [];
  if (!kind) return;
  const name = new URLSearchParams(`name=${encoded}`).get("name");
  const ofStep = kind === "step";
  search.value = ofStep ? name : "";
  if (ofStep) offer(data.nodes.filter((node) => node.step === name));
  else offer(data.nodes, nodes.get(name) ?? null);
  byId("nodes").scrollIntoView();
  (ofStep ? list : detail).focus({ preventScroll: true });
}

search.addEventListener("input", () => {
  const words = search.value.toLowerCase().split(/\s+/);
  offer(data.nodes.filter((node) => {
    const text = `${node.id} ${node.status} ${node.verdict ?? ""}`.toLowerCase();
    return words.every((word) => text.includes(word));
  }));
});
search.addEventListener("keydown", (event) => {
  if (event.key === "ArrowDown" || event.key === "Enter") {
    event.preventDefault();
    list.focus();
  }
});
list.addEventListener("change", () => show(nodes.get(list.value)));
addEventListener("hashchange", followAddress);
addEventListener("click", (event) => {
  // A link to the address that is already showing fires no hashchange.
  if (event.target.closest("a")?.getAttribute("href") === location.hash) followAddress();
});

addEventListener("beforeprint", () => {
  const firstOfEach = new Map(data.nodes.slice().reverse().map((node) => [node.step, node]));
  const isFew = nodes.size <= MOST_PRINTED;
  const chosen = data.nodes.filter((node) => isFew || isTroubled(node) || firstOfEach.get(node.step) === node);
  const printed = chosen.slice(0, MOST_PRINTED);
  const note = `Printed here: ${printed.length} of ${number(nodes.size)} nodes, taken from the first of each step ` +
    "and those that failed or differed. The page itself has them all.";
  byId("printed").replaceChildren(
    element("p", "quiet", !isFew && note),
    ...printed.map((node) => element("article", "node", ...evidenceOf(node, PRINTED_LOG_LINES))));
  for (const folded of document.querySelectorAll("details:not([open])")) {
    folded.open = true;
    addEventListener("afterprint", () => { folded.open = false; }, { once: true });
  }
});
addEventListener("afterprint", () => byId("printed").replaceChildren());

byId("explorer").hidden = false;
offer(data.nodes);
followAddress();
