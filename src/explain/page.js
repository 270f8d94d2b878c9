// Draws the data that `mycc explain` gathered. Its text enters the document only as text, never as markup.
/* global BLOCK, layOutGraph */

/** @typedef {{ name: string, rows: number[], changes: string }} Pass */
/** @typedef {{ name: string, size: number, detail: string, symbols: string[] }} Part */
/** @typedef {{ name: string, kind: string, detail: string, parts: Part[] }} Region */
/**
 * @typedef {object} Data
 * @property {{ name: string, text: string, cobol: [number, number][] }[]} files
 * @property {string[]} texts
 * @property {number[]} rows Four numbers a row: its text, its source line or 0, and a range of that line's bytes.
 * @property {Record<string, number[]>} listings
 * @property {{ name: string, passes: Pass[] }[]} functions
 * @property {string[]} tableNames
 * @property {[string, number[]][]} symbolLines
 * @property {Region[]} memory
 * @property {Region[]} link
 */
/** @typedef {{ line: number, from?: number, to?: number }} Provenance */
/** @typedef {{ element: HTMLElement, light: (line: number, scrolls: boolean) => number }} View */
/** @typedef {[text: string, style: string]} Piece */

/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @type {Data} */
const data = JSON.parse(byId("data").textContent ?? "");
const symbolLines = new Map(data.symbolLines);
/** @type {(row: number) => string} */
const textOf = (row) => data.texts[data.rows[4 * row]];
/** @type {(row: number) => Provenance} */
const originOf = (row) => ({ line: data.rows[4 * row + 1], from: data.rows[4 * row + 2], to: data.rows[4 * row + 3] });

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
function make(tag, properties = {}, children = []) {
  const element = Object.assign(document.createElement(tag), properties);
  children.forEach((child) => element.append(child));
  return element;
}

/** @type {(tag: string, attributes: Record<string, string | number>, children?: (Node | string)[]) => SVGElement} */
function draw(tag, attributes, children = []) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, String(value)));
  children.forEach((child) => element.append(child));
  return element;
}

// ---- Colouring

/** @type {(styles: Record<string, RegExp>, flags?: string) => RegExp} */
const syntax = (styles, flags = "") =>
  new RegExp(Object.entries(styles).map(([style, { source }]) => `(?<${style}>${source})`).join("|"), `gm${flags}`);
/** @type {(list: string) => RegExp} */
const words = (list) => new RegExp(`(?<![\\w-])(?:${list.trim().split(/\s+/).join("|")})(?![\\w]|-\\w)`);

const C = syntax({
  comment: /\/\/.*|\/\*[^]*?\*\//,
  string: /"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|(?<=include *)<.*?>/,
  symbol: /^ *# *\w+/,
  number: /\b\d[\w.]*/,
  keyword: words(`break case char const continue default do double else enum extern float for goto if inline int long
    return short signed sizeof static struct switch typedef union unsigned void volatile while`),
});
const COBOL = syntax({
  comment: /^.{6}[*/].*|\*>.*|^\d{6}/,
  string: /"[^"\n]*"|'[^'\n]*'/,
  symbol: /(?<=\bPIC(?:TURE)? +)\S*[^\s.]/,
  number: /(?<![\w-])\d+(?:\.\d+)?(?![\w-])/,
  keyword: words(`ACCEPT ADD BY CALL CLOSE COMPUTE COPY DATA DISPLAY DIVIDE DIVISION ELSE END END-[A-Z]+ ENVIRONMENT
    EVALUATE EXIT FD FILE FROM FUNCTION GIVING GO GOBACK IDENTIFICATION IF INITIALIZE INSPECT INTO LINKAGE MOVE MULTIPLY
    OCCURS OPEN PERFORM PIC PICTURE PROCEDURE PROGRAM-ID READ REDEFINES REWRITE ROUNDED RUN SEARCH SECTION SELECT SET
    SORT STOP STRING SUBTRACT TIMES TO UNSTRING UNTIL USING VALUE VARYING WHEN WORKING-STORAGE WRITE`),
}, "i");
const LISTING = syntax({
  comment: /\s[#;] .*/,
  string: /"(?:\\.|[^"\\])*"/,
  offset: /^ +[\da-f]+:(?= )|^[\da-f]{8}(?= )|(?:: ?)[if]\d+\b/,
  label: /^[^\s:]+:$|\bbb\d+/,
  value: /%\w+|\$\d+\b|\b(?:f?[astr]\d+|sp|ra|zero)\b/,
  symbol: /@[\w.$]+/,
  number: /(?<![\w-])[-$]*\d[\w.]*/,
});

/** @type {(text: string, pattern: RegExp) => Piece[][]} The pieces of each line. */
function colour(text, pattern) {
  /** @type {Piece[][]} */
  const lines = [[]];
  /** @type {(piece: string, style: string) => void} */
  const add = (piece, style) =>
    piece.split("\n").forEach((part, index) => {
      if (index > 0) lines.push([]);
      if (part) lines[lines.length - 1].push([part.replace(/\r$/, ""), style]);
    });
  let done = 0;
  for (const { 0: found, index, groups = {} } of text.matchAll(pattern)) {
    add(text.slice(done, index), "");
    add(found, Object.keys(groups).find((style) => groups[style] !== undefined) ?? "");
    done = index + found.length;
  }
  add(text.slice(done), "");
  return lines;
}

/** @type {(pieces: Piece[], from?: number, to?: number) => HTMLElement} Marks the letters between two offsets. */
function render(pieces, from = 0, to = 0) {
  let offset = 0;
  const spans = pieces.map(([text, className]) => {
    const [start, end] = [from, to].map((at) => Math.max(at - offset, 0));
    offset += text.length;
    const marked = text.slice(start, end);
    return make("span", { className }, marked ? [text.slice(0, start), make("mark", {}, [marked]), text.slice(end)] : [text]);
  });
  return make("span", {}, spans);
}

// ---- Views

const ROW_HEIGHT = 18;

/**
 * @typedef {object} Content
 * @property {number} count
 * @property {number} columns
 * @property {(index: number) => number[]} lines The source lines that light a row up.
 * @property {(index: number) => Provenance} origin
 * @property {(index: number, row: HTMLElement) => void} fill
 */

/** Rows of one height, of which only those in sight exist. */
class List {
  sheet = make("div", { className: "sheet" });
  element = make("div", { className: "body", tabIndex: 0, onscroll: () => this.redraw() }, [this.sheet]);
  /** @type {Map<number, number[]>} */
  rowsOfLine = new Map();
  /** @type {number[]} */
  lit = [];
  /** @type {Map<number, HTMLElement>} */
  drawn = new Map();

  /** @param {Content} content */
  constructor(content) {
    this.content = content;
    this.show(content);
    new ResizeObserver(() => this.redraw()).observe(this.element);
  }

  /** @param {Content} content */
  show(content) {
    this.content = content;
    this.rowsOfLine = indexByLine(content.count, content.lines);
    this.lit = [];
    this.drawn.clear();
    this.sheet.replaceChildren(content.count ? "" : make("div", { className: "empty" }, ["None."]));
    Object.assign(this.sheet.style, { height: `${content.count * ROW_HEIGHT}px`, width: `${content.columns + 8}ch` });
    this.redraw();
  }

  /** @type {View["light"]} */
  light(line, scrolls) {
    this.lit = this.rowsOfLine.get(line) ?? [];
    if (scrolls && this.lit.length > 0) {
      reveal(this.element, this.lit[0] * ROW_HEIGHT, (this.lit[this.lit.length - 1] + 1) * ROW_HEIGHT);
    }
    this.redraw();
    return this.lit.length;
  }

  /** @param {number} index */
  refill(index) {
    const row = this.drawn.get(index);
    if (row) this.content.fill(index, row);
  }

  redraw() {
    const first = Math.max(Math.floor(this.element.scrollTop / ROW_HEIGHT) - 10, 0);
    const end = Math.min(first + Math.ceil(this.element.clientHeight / ROW_HEIGHT) + 20, this.content.count);
    for (const [index, row] of this.drawn) {
      if ((index < first || index >= end) && this.drawn.delete(index)) row.remove();
    }
    const lit = new Set(this.lit);
    for (let index = first; index < end; index++) {
      const row = this.drawn.get(index) ?? this.newRow(index);
      row.classList.toggle("lit", lit.has(index));
    }
  }

  /** @param {number} index */
  newRow(index) {
    const row = make("div", { className: "row" });
    row.style.top = `${index * ROW_HEIGHT}px`;
    this.content.fill(index, row);
    follow(row, this.content.origin(index), this);
    // In order, so that selected text copies in order.
    const later = [...this.drawn.keys()].filter((other) => other > index);
    this.sheet.insertBefore(row, this.drawn.get(Math.min(...later)) ?? null);
    this.drawn.set(index, row);
    return row;
  }
}

/** @type {(count: number, lines: (index: number) => number[]) => Map<number, number[]>} */
function indexByLine(count, lines) {
  const found = new Map();
  for (let index = 0; index < count; index++) {
    for (const line of lines(index).filter((line) => line > 0)) {
      found.set(line, found.get(line) ?? []).get(line).push(index);
    }
  }
  return found;
}

/** @type {(body: HTMLElement, top: number, bottom: number) => void} Scrolls, unless the stretch is in sight. */
function reveal(body, top, bottom) {
  const shown = Math.min(bottom - top, body.clientHeight * 0.7);
  if (top < body.scrollTop || top + shown > body.scrollTop + body.clientHeight) {
    body.scrollTop = Math.floor((top - (body.clientHeight - shown) / 2) / ROW_HEIGHT) * ROW_HEIGHT;
  }
}

/** @type {(rows: number[], changes?: string) => Content} */
const listing = (rows, changes) => ({
  count: rows.length,
  columns: rows.reduce((most, row) => Math.max(most, textOf(row).length), 0),
  lines: (index) => [originOf(rows[index]).line],
  origin: (index) => originOf(rows[index]),
  fill(index, row) {
    row.replaceChildren(render(colour(textOf(rows[index]), LISTING).flat()));
    if (!changes) return;
    row.dataset.margin = changes[index];
    if (changes[index] !== " ") row.classList.add(changes[index] === "+" ? "added" : "removed");
  },
});

/** Shapes that light up: the blocks of a graph, or the parts of a map. */
class Picture {
  element = make("div", { className: "body", tabIndex: 0 });
  /** @type {Element[]} */
  shapes = [];
  /** @type {Map<number, number[]>} */
  shapesOfLine = new Map();

  /** @type {(content: Element[], shapes: [shape: HTMLElement | SVGElement, lines: number[]][]) => this} */
  show(content, shapes) {
    this.element.replaceChildren(...content);
    this.shapes = shapes.map(([shape]) => shape);
    this.shapesOfLine = indexByLine(shapes.length, (index) => [...new Set(shapes[index][1])]);
    shapes.forEach(([shape, lines]) => follow(shape, { line: lines.find((line) => line > 0) ?? 0 }, this));
    return this;
  }

  /** @type {View["light"]} */
  light(line, scrolls) {
    const lit = (this.shapesOfLine.get(line) ?? []).map((index) => this.shapes[index]);
    this.element.querySelectorAll(".lit").forEach((shape) => shape.classList.remove("lit"));
    lit.forEach((shape) => shape.classList.add("lit"));
    if (scrolls && lit.length > 0) {
      const [frame, box] = [this.element, lit[0]].map((element) => element.getBoundingClientRect());
      const top = box.top - frame.top + this.element.scrollTop;
      reveal(this.element, top, top + box.height + BLOCK.layer);
      if (box.left < frame.left || box.right > frame.right) {
        this.element.scrollLeft += (box.left + box.right - frame.left - frame.right) / 2;
      }
    }
    return lit.length;
  }
}

/** @type {(regions: Region[]) => Picture} */
function drawMap(regions) {
  /** @type {[HTMLElement, number[]][]} */
  const shapes = [];
  const bands = regions.map(({ name, kind, detail, parts }) => {
    const total = parts.reduce((sum, part) => sum + part.size, 0);
    const boxes = parts.map((part) => {
      const box = make("div", { className: "part" }, [part.name, make("small", {}, [part.detail])]);
      box.style.flexGrow = String(total && (100 * part.size) / total);
      shapes.push([box, part.symbols.flatMap((symbol) => symbolLines.get(symbol) ?? [])]);
      return box;
    });
    const heading = make("div", {}, [make("b", {}, [name]), detail]);
    return make("div", { className: `region ${kind}` }, [heading, boxes.length ? make("div", { className: "parts" }, boxes) : ""]);
  });
  return new Picture().show(bands, shapes);
}

/** @type {(picture: Picture, rows: number[]) => void} Draws the blocks of a function's IR. */
function drawGraph(picture, rows) {
  // If drawing fails, the pane must not keep another function's graph.
  picture.show([], []);
  /** @type {{ name: string, lines: number[], last: string }[]} */
  const blocks = [];
  for (const row of rows.slice(0, -1)) {
    const [name] = /^bb\d+/.exec(textOf(row)) ?? [];
    if (name) blocks.push({ name, lines: [], last: "" });
    else if (blocks.length > 0) {
      blocks[blocks.length - 1].lines.push(originOf(row).line);
      blocks[blocks.length - 1].last = textOf(row).trim();
    }
  }
  const numbers = new Map(blocks.map(({ name }, number) => [name, number]));
  const targets = blocks.map(({ last }) => [...new Set(last.match(/(?<= )bb\d+/g))].map((name) => numbers.get(name) ?? 0));
  const { centres, routes, unreachable, width, height } = layOutGraph(targets);
  const edges = routes.map(({ from, choice, closesLoop, points }) => {
    const curves = points.slice(1).map(({ x, y }, index) => {
      const before = points[index];
      const turn = BLOCK.layer - BLOCK.height - 6;
      const isTurn = closesLoop && (index === 0 || index === points.length - 2);
      const [out, into] = isTurn ? [0, 0].fill(y + (index === 0 ? turn : -turn)) : [0, 0].fill((before.y + y) / 2);
      return `C${before.x},${out} ${x},${into} ${x},${y}`;
    });
    const { x, y } = points[points.length - 1];
    const kind = blocks[from].last.startsWith("branch") ? ["yes", "no"][choice] : "jump";
    return draw("g", { class: closesLoop ? `${kind} loop` : kind }, [
      draw("path", { d: `M${points[0].x},${points[0].y}${curves.join("")}` }),
      draw("polygon", { points: `${x},${y} ${x - 4},${y - 6} ${x + 4},${y - 6}` }),
    ]);
  });
  const boxes = blocks.map(({ name, lines, last }, number) => {
    const shown = lines.filter((line) => line > 0).map((line) => source[line].number).sort((one, other) => one - other);
    const range = [...new Set([shown[0], shown.at(-1)])];
    const { x, y } = centres[number];
    const kind = unreachable.has(number) ? "block unreachable" : "block";
    return draw("g", { class: kind, transform: `translate(${x},${y})`, "text-anchor": "middle" }, [
      draw("rect", { x: -BLOCK.width / 2, y: -BLOCK.height / 2, width: BLOCK.width, height: BLOCK.height, rx: 6 }),
      draw("text", { y: -2 }, [last.startsWith("return") ? `${name} ↩` : name]),
      draw("text", { y: 10 }, [shown.length ? `${range.length > 1 ? "lines" : "line"} ${range.join("–")}` : ""]),
    ]);
  });
  picture.show([draw("svg", { width, height }, [...edges, ...boxes])], boxes.map((box, number) => [box, blocks[number].lines]));
}

// ---- The source

/** Each file's name, numbered 0, and then its lines. */
const source = data.files.flatMap(({ name, text, cobol }) => {
  const [asC, asCobol] = [colour(text, C), cobol.length ? colour(text, COBOL) : []];
  const lines = asC.map((pieces, index) => {
    const isCobol = cobol.some(([first, last]) => first <= index && index <= last);
    return { number: index + 1, pieces: isCobol ? asCobol[index] : pieces };
  });
  return [{ number: 0, pieces: /** @type {Piece[]} */ ([[name, ""]]) }, ...lines];
});
/** @type {(line: number) => string} */
const sourceText = (line) => source[line].pieces.map(([text]) => text).join("");
/** @type {Provenance} */
let pointed = { line: 0 };
let isPinned = false;

const sourceList = new List({
  count: source.length,
  columns: source.reduce((most, _, line) => Math.max(most, sourceText(line).length), 0),
  lines: (line) => [line],
  origin: (line) => ({ line: source[line].number && line }),
  fill(line, row) {
    const bytes = new TextEncoder().encode(sourceText(line));
    const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
    const range = line === pointed.line ? [pointed.from, pointed.to] : [];
    const [from, to] = range.map((offset) => decoder.decode(bytes.subarray(0, offset ?? 0)).length);
    row.replaceChildren(render(source[line].pieces, from, to));
    if (source[line].number) row.dataset.margin = String(source[line].number);
    else row.classList.add("file");
  },
});
sourceList.sheet.style.setProperty("--margin", `${String(source.length).length}ch`);

// ---- The IR and its graph, which show one function after one pass

const passList = new List(listing([]));
const graph = new Picture();
const [functionMenu, passMenu] = ["Function", "Pass"].map((ariaLabel) =>
  Object.assign(document.createElement("select"), { ariaLabel }),
);
data.functions.forEach(({ name }) => functionMenu.append(new Option(name)));
const [earlier, later] = [-1, 1].map((step) => {
  const [ariaLabel, arrow] = step < 0 ? ["Earlier pass", "‹"] : ["Later pass", "›"];
  return make("button", { ariaLabel, onclick: () => choosePass(passMenu.selectedIndex + step) }, [arrow]);
});
let wantedPass = "";
const functionsOfLine = indexByLine(data.functions.length, (index) => [
  ...new Set(data.functions[index].passes[0].rows.map((row) => originOf(row).line)),
]);

/** @param {number} index */
function showFunction(index) {
  const { passes } = data.functions[index];
  functionMenu.selectedIndex = index;
  passMenu.replaceChildren();
  passes.forEach(({ name, changes }, number) => {
    const [added, removed] = ["+", "-"].map((sign) => changes.split(sign).length - 1);
    passMenu.append(new Option(number ? `${number}. ${name}  +${added} −${removed}` : name));
  });
  showPass(Math.max(passes.findIndex(({ name }) => name === wantedPass), 0));
}

/** @param {number} index */
function showPass(index) {
  const { passes } = data.functions[functionMenu.selectedIndex];
  const { rows, changes } = passes[index];
  passMenu.selectedIndex = index;
  [earlier.disabled, later.disabled] = [index === 0, index === passes.length - 1];
  passList.show(listing(rows, changes));
  drawGraph(graph, rows.filter((_, row) => changes[row] !== "-"));
}

/** @param {number} index */
function choosePass(index) {
  wantedPass = data.functions[functionMenu.selectedIndex].passes[index].name;
  showPass(index);
  lightPanes();
}

passMenu.onchange = () => choosePass(passMenu.selectedIndex);
functionMenu.onchange = () => {
  showFunction(functionMenu.selectedIndex);
  lightPanes();
};

// ---- Panes

/** @type {(id: string) => () => View} */
const listed = (id) => () => new List(listing(data.listings[id] ?? []));
/** @type {(index: number) => number[]} */
const linesOfEntry = (index) => symbolLines.get(data.tableNames[index]) ?? [];

/** @type {[name: string, style: string, [id: string, title: string, about: string, () => View][]][]} */
const STAGES = [
  ["Front end", "front", [
    ["tokens", "Tokens", "after macros and COPY", listed("tokens")],
    ["tree", "Syntax tree", "", listed("tree")],
    ["symbols", "Symbols", "types and record layouts", listed("symbols")],
  ]],
  ["Optimiser", "middle", [
    ["ir", "IR", "after each pass that changed it", () => passList],
    ["graph", "Control flow", "green: true; dashed: loop", () => graph],
  ]],
  ["Code", "back", [
    ["bytecode", "Bytecode", "for the VM", listed("bytecode")],
    ["x86", "x86-64", "for native executables", listed("x86")],
    ["riscv", "RV64", "for the emulated machine", listed("riscv")],
  ]],
  ["Linking", "linking", [
    ["table", "Symbol table", "of the x86-64 object", () => new List({ ...listing(data.listings.table), lines: linesOfEntry })],
    ["relocations", "Relocations", "what the linker fills in", listed("relocations")],
    ["memory", "Memory map", "native, low addresses first", () => drawMap(data.memory)],
    ["link", "Link map", "on the emulated machine", () => drawMap(data.link)],
  ]],
];
const FIRST_SHOWN = ["tree", "ir", "graph", "bytecode", "x86", "link"];

/** @type {(id: string, title: string, about: string, extras: Node[]) => HTMLElement} */
function frame(id, title, about, extras) {
  const words = [make("h2", {}, [title]), make("span", { className: "about", title: about }, [about])];
  return make("section", { id }, [make("div", { className: "title" }, [...words, ...extras])]);
}

const panes = STAGES.flatMap(([name, style, members]) => {
  const ids = members.map(([id]) => id);
  const title = "Show only these";
  const group = make("div", { className: `group ${style}` }, [
    make("button", { className: "name", title, onclick: () => showOnly(ids) }, [name]),
  ]);
  byId("stages").append(group);
  return members.map(([id, title, about, create]) => {
    const count = make("output");
    const toggle = () => showOnly(shown.includes(id) ? shown.filter((other) => other !== id) : [...shown, id]);
    const button = make("button", { id: `show-${id}`, onclick: toggle }, [title]);
    const section = frame(id, title, about, [count, make("button", { ariaLabel: `Hide ${title}`, onclick: toggle }, ["×"])]);
    section.className = style;
    if (id === "ir") section.append(make("div", { className: "controls" }, [functionMenu, earlier, passMenu, later]));
    group.append(button);
    byId("panes").append(section);
    return { id, section, button, count, create, view: /** @type {View | undefined} */ (undefined) };
  });
});
let shown = FIRST_SHOWN;

/** @param {string[]} ids */
function showOnly(ids) {
  shown = ids;
  byId("panes").style.setProperty("--columns", String(ids.length === 4 ? 2 : Math.min(ids.length, 3)));
  for (const pane of panes) {
    pane.section.hidden = !ids.includes(pane.id);
    pane.button.ariaPressed = String(!pane.section.hidden);
    if (!pane.section.hidden && !pane.view) pane.section.append((pane.view = pane.create()).element);
  }
  lightPanes();
}

// ---- Pointing

/** @param {View} [still] The view under the pointer, which must not move. */
function lightPanes(still) {
  sourceList.light(pointed.line, still !== sourceList);
  for (const { view, count } of panes.filter(({ section }) => !section.hidden)) {
    count.value = String(view?.light(pointed.line, view !== still) || "");
  }
}

/** @type {(origin: Provenance, still?: View) => void} */
function pointAt(origin, still) {
  const before = pointed.line;
  pointed = origin;
  [before, origin.line].forEach((line) => sourceList.refill(line));
  const owners = functionsOfLine.get(origin.line) ?? [];
  if (owners.length > 0 && !owners.includes(functionMenu.selectedIndex) && still !== passList && still !== graph) {
    showFunction(owners[0]);
  }
  lightPanes(still);
}

/** @param {boolean} pins */
function pin(pins) {
  isPinned = pins;
  byId("source").classList.toggle("pinned", pins);
  hint.textContent = pins ? "held: click again, or Esc, to let go" : "point at a line; click to hold it";
}

/** @type {(element: HTMLElement | SVGElement, origin: Provenance, view: View) => void} */
function follow(element, origin, view) {
  if (!origin.line) return;
  element.addEventListener("pointerenter", () => {
    if (!isPinned || origin.line === pointed.line) pointAt(origin, view);
  });
  element.addEventListener("pointerup", () => {
    if (getSelection()?.toString()) return;
    pin(!isPinned || origin.line !== pointed.line);
    pointAt(origin, view);
  });
}

sourceList.element.addEventListener("keydown", (event) => {
  const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (!step) return;
  event.preventDefault();
  pin(true);
  pointAt({ line: Math.min(Math.max(pointed.line + step, 1), source.length - 1) });
});
addEventListener("keydown", (event) => event.key === "Escape" && pin(false));

byId("left").append(frame("source", "Source", "", []));
byId("source").append(sourceList.element);
const hint = /** @type {HTMLElement} */ (byId("source").querySelector(".about"));
document.title = `${data.files[0].name} · mycc explain`;
if (data.functions.length > 0) showFunction(0);
showOnly(FIRST_SHOWN);
// `page.html#12` opens at line 12.
const asked = Number(location.hash.slice(1));
pin(Boolean(source[asked]?.number));
if (isPinned) pointAt({ line: asked });
