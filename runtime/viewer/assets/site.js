// The building site at any tick: the last whole grid before it, and the blocks that have changed since.

const SITE_PIXELS = 700;
const GROUND = "#dee5d6";
/** Against a blueprint, a cell is drawn as one of these. Without one, it is drawn as its block. */
const KINDS = { placed: [150, 156, 168], missing: [60, 140, 255], wrong: [225, 45, 45], agent: [255, 185, 0] };
const [PLACED, MISSING, WRONG, AGENT, FIRST_BLOCK] = [1, 2, 3, 4, 5];
/** Of a cube's top, left, right and outline. */
const SHADES = [1, 0.8, 0.62, 0.45];
const GHOST_OPACITY = 0.4;

class Site {
  grids = [];
  blueprints = [];
  changes = [];
  /** The steps at which the agent was on the site. */
  visits = [];
  colours = new Map();
  #numbers = new Map([["air", 0]]);

  add(record) {
    const { topic, tick } = record;
    if (topic === "colours") record.colours.forEach(([name, colour]) => this.colours.set(this.#number(name), colour));
    else if (topic === "grid") this.grids.push({ ...record, firstChange: this.changes.length });
    else if (topic === "blueprint") this.blueprints.push(record);
    else if (record.pose) {
      this.visits.push(record);
      for (const [x, y, z, name] of record.blocks ?? []) this.changes.push({ tick, x, y, z, block: this.#number(name) });
    }
  }

  /** `grid` after the changes up to the index `lastChange`, against `blueprint` if there is one. */
  cells(grid, lastChange, blueprint) {
    const [sizeX, sizeY, sizeZ] = grid.shape;
    const cells = this.#unpacked(grid);
    for (const { x, y, z, block } of this.changes.slice(grid.firstChange, lastChange + 1)) {
      cells[(x * sizeY + y) * sizeZ + z] = block;
    }
    const wanted = blueprint && this.#unpacked(blueprint);
    const [wantedX, wantedY, wantedZ] = blueprint?.shape ?? [0, 0, 0];
    const counts = new Uint32Array(FIRST_BLOCK + this.#numbers.size);
    for (let x = 0, index = 0; x < sizeX; x++) {
      for (let y = 0; y < sizeY; y++) {
        for (let z = 0; z < sizeZ; z++, index++) {
          const block = cells[index];
          const right = x < wantedX && y < wantedY && z < wantedZ ? wanted[(x * wantedY + y) * wantedZ + z] : 0;
          if (!block && !right) continue;
          cells[index] = !blueprint ? FIRST_BLOCK + block : !block ? MISSING : block === right ? PLACED : WRONG;
          counts[cells[index]]++;
        }
      }
    }
    const [, placed, missing, wrong] = counts;
    return { cells, counts: blueprint ? { placed, missing, wrong } : { blocks: counts.reduce((a, b) => a + b) } };
  }

  #number(name) {
    if (!this.#numbers.has(name)) this.#numbers.set(name, this.#numbers.size);
    return this.#numbers.get(name);
  }

  #unpacked({ shape, palette, starts, blocks }) {
    const numbers = palette.map((name) => this.#number(name));
    const cells = new Uint32Array(shape[0] * shape[1] * shape[2]);
    starts.forEach((start, run) => cells.fill(numbers[blocks[run]], start, starts[run + 1]));
    return cells;
  }
}

/** For each pixel of a cube `2 * unit` wide and high, its offset in a picture and its shade. */
function cubePixels(unit, width) {
  const [offsets, shades] = [[], []];
  for (let row = 0; row < 2 * unit; row++) {
    for (let column = 0; column < 2 * unit; column++) {
      const [down, aside] = [row + 0.5, Math.abs(column + 0.5 - unit)];
      const toRim = Math.min(Math.min(down, 2 * unit - down) - aside / 2, unit - aside);
      const underTop = down + aside / 2 - unit;
      if (toRim < 0) continue;
      const isOutline = unit >= 8 && Math.min(toRim, Math.abs(underTop)) < Math.max(0.7, unit / 20);
      offsets.push(row * width + column);
      shades.push(isOutline ? 3 : underTop < 0 ? 0 : column < unit ? 1 : 2);
    }
  }
  return { offsets, shades };
}

/** From above the origin's corner, as in the films. Missing blocks are translucent. */
function paintSite(canvas, [sizeX, sizeY, sizeZ], cells, pose, colourOf) {
  // Half a cube's width. On a very large site, cubes overlap rather than shrink to nothing.
  const fitting = SITE_PIXELS / Math.max(sizeX + sizeZ, sizeY + 2);
  const scale = fitting < 2 ? fitting : 2 * Math.floor(fitting / 2);
  const unit = Math.max(2, scale);
  const width = Math.ceil((sizeX + sizeZ) * scale) + 4 * unit;
  const floor = Math.ceil((sizeY + 2 + (sizeX + sizeZ) / 2) * scale) + unit;
  const place = (x, y, z) => [2 * unit + Math.floor((sizeX - x + z) * scale), floor - Math.floor(((x + z) / 2 + y) * scale)];
  Object.assign(canvas, { width, height: floor + unit });
  const pen = canvas.getContext("2d", { willReadFrequently: true });
  pen.fillStyle = getComputedStyle(canvas).backgroundColor;
  pen.fillRect(0, 0, width, canvas.height);
  pen.fillStyle = GROUND;
  for (const [x, z] of [[0, 0], [sizeX, 0], [sizeX, sizeZ], [0, sizeZ]]) pen.lineTo(...place(x, 0, z));
  pen.fill();

  const { offsets, shades } = cubePixels(unit, width);
  const pixels = width * canvas.height;
  const [solids, ghosts] = [0, 1].map(() => ({ nearness: new Int32Array(pixels), faces: new Int32Array(pixels) }));
  const covering = [-sizeY * sizeZ, sizeZ, -1];
  const stamp = (x, y, z, cell) => {
    const { nearness, faces } = cell === MISSING ? ghosts : solids;
    const [across, down] = place(x, y, z);
    const corner = (down - 2 * unit) * width + across - unit;
    const near = sizeX + sizeZ - x - z + y;
    for (let each = 0; each < offsets.length; each++) {
      const pixel = corner + offsets[each];
      if (near < nearness[pixel]) continue;
      nearness[pixel] = near;
      faces[pixel] = 4 * cell + shades[each];
    }
  };
  for (let x = 0, index = 0; x < sizeX; x++) {
    for (let y = 0; y < sizeY; y++) {
      for (let z = 0; z < sizeZ; z++, index++) {
        const cell = cells[index];
        if (!cell) continue;
        const hasNeighbours = x && z && y < sizeY - 1;
        const isHidden = hasNeighbours && covering.every((offset) => cells[index + offset] === cell);
        if (!isHidden) stamp(x, y, z, cell);
      }
    }
  }
  const [x, y, z] = pose;
  const hasAgent = x >= 0 && x < sizeX && z >= 0 && z < sizeZ;
  if (hasAgent) [y, y + 1].forEach((height) => stamp(x, height, z, AGENT));

  const picture = pen.getImageData(0, 0, width, canvas.height);
  const { data } = picture;
  const tint = (pixel, face, opacity) => {
    const colour = colourOf(face >> 2);
    for (let channel = 0, at = 4 * pixel; channel < 3; channel++, at++) {
      data[at] += opacity * (colour[channel] * SHADES[face & 3] - data[at]);
    }
  };
  for (let pixel = 0; pixel < pixels; pixel++) {
    if (solids.nearness[pixel]) tint(pixel, solids.faces[pixel], 1);
    if (ghosts.nearness[pixel] > solids.nearness[pixel]) tint(pixel, ghosts.faces[pixel], GHOST_OPACITY);
  }
  pen.putImageData(picture, 0, 0);
  if (!hasAgent) return;
  // The agent is often behind a wall.
  Object.assign(pen, { strokeStyle: `rgb(${KINDS.agent})`, lineWidth: 3 });
  pen.beginPath();
  pen.arc(...place(x + 0.5, y + 1, z + 0.5), 1.6 * unit + 6, 0, 2 * Math.PI);
  pen.stroke();
}

const redrawSite = whenChanged((site, grid, lastChange, blueprint, ...pose) => {
  const { cells, counts } = site.cells(grid, lastChange, blueprint);
  const colours = [null, ...Object.values(KINDS)];
  site.colours.forEach((colour, block) => (colours[FIRST_BLOCK + block] = colour));
  paintSite(byId("site"), grid.shape, cells, pose, (cell) => colours[cell]);
  const chip = (kind, text) => {
    const element = make("span", `chip ${kind}`, kind in KINDS ? make("span", "dot") : "", text);
    element.style.setProperty("--tone", `rgb(${KINDS[kind]})`);
    return element;
  };
  const chips = Object.entries(counts).map(([kind, count]) => chip(kind, `${counted(count)} ${kind}`));
  byId("counts").replaceChildren(...chips, chip("agent", "agent"));
});

function drawSite(site, tick) {
  const grid = entryAt(site.grids, tick);
  byId("site-panel").hidden = !grid;
  if (!grid) return;
  const visit = entryAt(site.visits, tick);
  const seen = Math.max(grid.tick, visit?.tick ?? 0);
  const [x, y, z] = visit?.tick === tick ? visit.pose : [];
  byId("drawn").textContent = `${seen < tick ? "last seen " : ""}at tick ${counted(seen)}`;
  redrawSite(site, grid, indexAt(site.changes, tick), entryAt(site.blueprints, tick), x, y, z);
}
