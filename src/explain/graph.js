// Lays a control-flow graph out in layers, with every edge that does not close a loop pointing down.
/* exported layOutGraph */

/** @typedef {{ x: number, y: number }} Point */
/** @typedef {{ from: number, choice: number, closesLoop: boolean, points: Point[] }} Route */
/** @typedef {{ layer: number, width: number, x: number, above: Place[], below: Place[] }} Place */

const BLOCK = { width: 92, height: 32, gap: 14, layer: 58 };

/**
 * @param {number[][]} successors For each block. Block 0 is the entry.
 * @returns {{ centres: Point[], routes: Route[], unreachable: Set<number>, width: number, height: number }}
 */
function layOutGraph(successors) {
  const order = reversePostorder(successors);
  const unreachable = order.slice(0, order.indexOf(0));
  /** @type {number[]} */
  const rank = [];
  order.forEach((block, index) => (rank[block] = index));
  const blocks = successors.map(() => newPlace(0, BLOCK.width));
  for (const from of order) {
    for (const to of successors[from].filter((to) => rank[to] > rank[from])) {
      blocks[to].layer = Math.max(blocks[to].layer, blocks[from].layer + 1);
    }
  }
  // An unreachable block goes just above the blocks that it leads to, which keeps its edges short.
  for (const from of unreachable.toReversed()) {
    const below = successors[from].filter((to) => rank[to] > rank[from]).map((to) => blocks[to].layer);
    if (below.length > 0) blocks[from].layer = below.reduce((least, layer) => Math.min(least, layer)) - 1;
  }
  /** @type {Place[][]} */
  const layers = [];
  order.forEach((block) => (layers[blocks[block].layer] ??= []).push(blocks[block]));

  // An edge has a place of its own in each layer that it passes, so that it goes round the blocks there.
  const edges = successors.flatMap((targets, from) =>
    targets.map((to, choice) => {
      const closesLoop = rank[to] <= rank[from];
      const [top, bottom] = closesLoop ? [blocks[to], blocks[from]] : [blocks[from], blocks[to]];
      const inset = closesLoop ? 0 : 1;
      const passed = [];
      for (let layer = top.layer + inset; layer <= bottom.layer - inset; layer++) {
        passed.push(newPlace(layer, 0));
        layers[layer].push(passed[passed.length - 1]);
      }
      const chain = closesLoop ? passed : [top, ...passed, bottom];
      chain.slice(1).forEach((place, index) => join(chain[index], place));
      if (closesLoop) {
        passed[0].above.push(top);
        passed[passed.length - 1].below.push(bottom);
      }
      return { from, to, choice, closesLoop, passed: closesLoop ? passed.reverse() : passed };
    }),
  );
  for (const side of /** @type {const} */ (["above", "below", "above", "below", "above"])) {
    (side === "above" ? layers : [...layers].reverse()).forEach((layer) => arrange(layer, side));
  }

  const places = layers.flat();
  const left = places.reduce((least, place) => Math.min(least, place.x - place.width / 2), 0) - BLOCK.gap;
  const right = places.reduce((most, place) => Math.max(most, place.x + place.width / 2), 0) + BLOCK.gap;
  /** @type {(place: Place, down: number, across?: number) => Point} */
  const point = (place, down, across = 0) => ({
    x: place.x - left + across,
    y: (place.layer + 0.6) * BLOCK.layer + (down * BLOCK.height) / 2,
  });
  const routes = edges.map(({ from, to, choice, closesLoop, passed }) => {
    /** @type {(block: Place, next: Place) => number} */
    const towards = (block, next) => Math.max(-1, Math.min(1, (next.x - block.x) / BLOCK.width)) * BLOCK.width * 0.3;
    const [start, end, entry] = [blocks[from], blocks[to], closesLoop ? 1 : -1];
    const points = [
      point(start, 1, towards(start, passed[0] ?? end)),
      ...passed.flatMap((place) => [point(place, entry), point(place, -entry)]),
      point(end, -1, towards(end, passed[passed.length - 1] ?? start)),
    ];
    return { from, choice, closesLoop, points };
  });
  const centres = blocks.map((block) => point(block, 0));
  return { centres, routes, unreachable: new Set(unreachable), width: right - left, height: (layers.length + 0.2) * BLOCK.layer };
}

/** @type {(layer: number, width: number) => Place} */
const newPlace = (layer, width) => ({ layer, width, x: 0, above: [], below: [] });

/** @type {(upper: Place, lower: Place) => void} */
function join(upper, lower) {
  upper.below.push(lower);
  lower.above.push(upper);
}

/**
 * Puts each place as near to the middle of its neighbours on one side as the others in its layer allow.
 * @type {(layer: Place[], side: "above" | "below") => void}
 */
function arrange(layer, side) {
  for (const place of layer.filter((place) => place[side].length > 0)) {
    place.x = place[side].reduce((sum, neighbour) => sum + neighbour.x, 0) / place[side].length;
  }
  layer.sort((one, other) => one.x - other.x);
  // Places that would overlap form a run, which stands at the mean of where its members want it.
  /** @type {{ members: Place[], width: number, pull: number }[]} */
  const runs = [];
  /** @type {(run: (typeof runs)[0]) => number} */
  const start = (run) => run.pull / run.members.length;
  for (const place of layer) {
    const width = place.width + BLOCK.gap;
    let run = { members: [place], width, pull: place.x - width / 2 };
    for (let last = runs.at(-1); last && start(last) + last.width > start(run); last = runs.at(-1)) {
      last.pull += run.pull - last.width * run.members.length;
      last.width += run.width;
      run.members.forEach((member) => last.members.push(member));
      run = last;
      runs.pop();
    }
    runs.push(run);
  }
  for (const run of runs) {
    let edge = start(run);
    for (const place of run.members) {
      place.x = edge + (place.width + BLOCK.gap) / 2;
      edge += place.width + BLOCK.gap;
    }
  }
}

/**
 * Blocks that the entry does not reach come before it, so an edge leads to an earlier block only if it closes a loop.
 * @type {(successors: number[][]) => number[]}
 */
function reversePostorder(successors) {
  const unvisited = successors.map((targets) => [...targets]);
  const seen = new Set();
  /** @type {number[]} */
  const finished = [];
  for (const root of successors.keys()) {
    const stack = seen.has(root) ? [] : [root];
    while (stack.length > 0) {
      const block = stack[stack.length - 1];
      const next = unvisited[block].pop();
      seen.add(block);
      if (next === undefined) finished.push(...stack.splice(-1));
      else if (!seen.has(next)) stack.push(next);
    }
  }
  return finished.reverse();
}
