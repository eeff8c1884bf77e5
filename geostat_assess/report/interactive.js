// The controls of map.html. Plotly is given only numbers and colours, because it reads text as
// markup. Every name reaches the page through `element`, as plain text.

const MOST_MARKERS = 7000; // more would make panning slow, and hide the map
const THINNED_MARKERS = 3000;
const REACH = { mouse: 9, touch: 20 }; // pixels within which the pointer finds a sample
const MOST_LISTED = 3; // overlapping zones in the readout

const byId = (id) => document.getElementById(id);
const map = byId("map");
const { grid, rasters } = JSON.parse(byId("maps").textContent);
const { points, polygons } = await unpackJson(byId("features").textContent);
const choices = [
  ...rasters,
  ...polygons.flatMap((layer) => layer.colourings.map((own) => ({ ...own, zones: layer }))),
];
let chosen = choices[0];

// Data

function unpack(packed) {
  const text = atob(packed);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream);
}

function unpackJson(packed) {
  return unpack(packed).json();
}

// Give a raster its `cells`, which index its `values`, and its `picture`.
async function decode(raster) {
  const planes = new Uint8Array(await unpack(raster.codes).arrayBuffer());
  const palette = new Uint32Array(await unpack(raster.colours).arrayBuffer());
  const cells = new Uint32Array(grid.rows * grid.columns);
  for (let start = 0, shift = 0; start < planes.length; start += cells.length, shift += 8) {
    for (let at = 0; at < cells.length; at++) cells[at] |= planes[start + at] << shift;
  }
  const pixels = new Uint8ClampedArray(cells.map((code) => palette[code]).buffer);
  const canvas = document.createElement("canvas");
  Object.assign(canvas, { width: grid.columns, height: grid.rows });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.putImageData(new ImageData(pixels, grid.columns), 0, 0);
  const values = await unpackJson(raster.texts);
  Object.assign(raster, { cells, values, picture: canvas.toDataURL() });
}

// The view

function wholeView() {
  const x = [grid.left, grid.left + grid.width * grid.columns];
  const y = [grid.top + grid.height * grid.rows, grid.top];
  const padded = ([low, high]) => [low - (high - low) * 0.04, high + (high - low) * 0.04];
  return { "xaxis.range": padded(x), "yaxis.range": padded(y) };
}

// The map coordinates of a position on the screen, and the length of a pixel there.
function locate({ clientX, clientY }) {
  const box = map.querySelector(".nsewdrag").getBoundingClientRect();
  const [west, east] = map.layout.xaxis.range;
  const [south, north] = map.layout.yaxis.range;
  const across = (clientX - box.left) / box.width;
  const down = (clientY - box.top) / box.height;
  return {
    x: west + across * (east - west),
    y: north - down * (north - south),
    pixel: (east - west) / box.width,
    onMap: across >= 0 && across <= 1 && down >= 0 && down <= 1,
  };
}

function zoom(factor, fixed) {
  const scaled = ([low, high], centre = (low + high) / 2) =>
    [low, high].map((end) => centre + (end - centre) / factor);
  return Plotly.relayout(map, {
    "xaxis.range": scaled(map.layout.xaxis.range, fixed?.x),
    "yaxis.range": scaled(map.layout.yaxis.range, fixed?.y),
  });
}

// Drawing

function images() {
  if (chosen.zones) return [];
  const size = { sizex: grid.width * grid.columns, sizey: -grid.height * grid.rows };
  const place = { xref: "x", yref: "y", x: grid.left, y: grid.top, sizing: "stretch" };
  return [{ source: chosen.picture, layer: "below", ...place, ...size }];
}

function shape(rings, style) {
  const outline = (ring) => ring.map((value, at) => (at % 2 ? "," : at ? "L" : "M") + value);
  const path = rings.flat().map((ring) => outline(ring).join("") + "Z").join("");
  return { type: "path", path, layer: "between", fillrule: "nonzero", opacity: 1, ...style };
}

function shapes() {
  const fills = (chosen.zones ? chosen.legend.colours : []).map((fillcolor, code) => {
    const rings = chosen.zones.rings.filter((_, at) => chosen.classes[at] === code);
    return shape(rings, { fillcolor, line: { width: 0 } });
  });
  const line = { color: chosen.zones ? "#333" : "#5f6b76", width: 1 };
  const borders = polygons.filter((layer) => layer.shown).map(({ rings }) => shape(rings, { line }));
  return [...fills, ...borders].filter(({ path }) => path);
}

// The points in view or, if they are too many, the same share of every class.
function pointsInView({ x, y, shown, colourings: [{ classes, legend }] }) {
  const [west, east] = map.layout.xaxis.range;
  const [south, north] = map.layout.yaxis.range;
  const inView = (at) => x[at] >= west && x[at] <= east && y[at] >= south && y[at] <= north;
  const all = shown ? [...x.keys()].filter(inView) : [];
  const oneIn = all.length > MOST_MARKERS ? Math.ceil(all.length / THINNED_MARKERS) : 1;
  const seen = legend.colours.map(() => 0);
  return { oneIn, drawn: all.filter((at) => seen[classes[at]]++ % oneIn === 0) };
}

function markers({ x, y, drawn, colourings: [{ classes, legend }] }) {
  const size = Math.max(3, Math.min(9, 200 / Math.sqrt(drawn.length)));
  const traces = legend.colours.map((color, code) => {
    const own = drawn.filter((at) => classes[at] === code);
    const marker = { size, color, line: { color: "#222", width: size / 10 } };
    return { x: own.map((at) => x[at]), y: own.map((at) => y[at]), mode: "markers", marker };
  });
  // The first class of the legend is drawn last, so that no other hides it.
  return traces.reverse();
}

function drawPoints() {
  for (const layer of points) Object.assign(layer, pointsInView(layer));
  byId("thinned").textContent = points
    .filter(({ oneIn }) => oneIn > 1)
    .map(({ title, oneIn }) => `${title}: one in ${oneIn} is drawn. Zoom in to see all.`)
    .join(" ");
  return Plotly.react(map, points.flatMap(markers), map.layout);
}

async function drawLayer() {
  map.ariaBusy = true;
  const choice = choices[byId("layer").selectedIndex];
  if (!choice.zones && !choice.picture) await decode(choice);
  if (choice !== choices[byId("layer").selectedIndex]) return;
  chosen = choice;
  byId("layer-title").textContent = chosen.title;
  byId("legend").replaceChildren(legendOf(chosen.legend));
  byId("readout").replaceChildren();
  await Plotly.update(map, {}, { images: images(), shapes: shapes() });
  map.ariaBusy = false;
}

// The panel

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function coloured(className, background) {
  const made = element("span", className);
  made.style.background = background;
  return made;
}

function legendOf({ colours, labels, continuous }) {
  if (!continuous) {
    const entry = (label, at) => element("span", "", coloured("swatch", colours[at]), label);
    return element("div", "legend", ...labels.map(entry));
  }
  const ticks = [0, labels.length >> 1, -1].map((at) => element("span", "", labels.at(at)));
  const ramp = coloured("ramp", `linear-gradient(to right, ${colours})`);
  return element("div", "legend", ramp, element("div", "ticks", ...ticks));
}

function addSwitch(layer, redraw) {
  const box = Object.assign(element("input", ""), { type: "checkbox", checked: layer.shown });
  box.onchange = () => {
    layer.shown = box.checked;
    redraw();
  };
  byId("overlays").append(element("label", "", box, " ", layer.title));
}

// What lies under the pointer

function nearestPoint(layer, { x, y }, reach) {
  let nearest = [];
  for (const at of layer.drawn) {
    const distance = Math.hypot(layer.x[at] - x, layer.y[at] - y);
    if (distance <= reach) [nearest, reach] = [[at], distance];
  }
  return nearest;
}

// A point lies in a polygon if a ray from it crosses the rings an odd number of times.
function contains(rings, { x, y }) {
  let crossings = 0;
  for (const ring of rings) {
    for (let at = 2; at < ring.length; at += 2) {
      const share = (y - ring[at - 1]) / (ring[at + 1] - ring[at - 1]);
      const spansRay = ring[at - 1] > y !== ring[at + 1] > y;
      if (spansRay && ring[at - 2] + share * (ring[at] - ring[at - 2]) > x) crossings++;
    }
  }
  return crossings % 2 === 1;
}

function describe(className, layer, at) {
  const filled = layer.details.filter(([, texts]) => texts[at]);
  const lines = filled.map(([heading, texts]) => element("span", "", `${heading}: ${texts[at]}`));
  return element("p", className, element("strong", "", layer.names[at]), ...lines);
}

function cellValue({ x, y }) {
  const column = Math.floor((x - grid.left) / grid.width);
  const row = Math.floor((y - grid.top) / grid.height);
  const onGrid = column >= 0 && column < grid.columns && row >= 0 && row < grid.rows;
  const value = chosen.values[onGrid ? chosen.cells[row * grid.columns + column] : 0];
  return element("p", "cell", element("span", "", `${chosen.title}: `, element("b", "", value)));
}

function read(event) {
  const readout = byId("readout");
  const place = locate(event);
  if (!place.onMap) return readout.replaceChildren();
  const reach = place.pixel * (REACH[event.pointerType] ?? REACH.mouse);
  const zonesHere = (layer) =>
    [...layer.rings.keys()].filter((at) => contains(layer.rings[at], place)).slice(0, MOST_LISTED);
  const position = `x ${place.x.toFixed(grid.decimals)}, y ${place.y.toFixed(grid.decimals)}`;
  const samples = points.flatMap((layer) =>
    nearestPoint(layer, place, reach).map((at) => describe("point", layer, at)),
  );
  // A sample takes the place of the zones unless they are the layer, to keep the readout small.
  const zones = polygons
    .filter((layer) => layer === chosen.zones || (layer.shown && !samples.length))
    .flatMap((layer) => zonesHere(layer).map((at) => describe("zone", layer, at)));
  const cell = chosen.zones ? [] : [cellValue(place)];
  readout.replaceChildren(...samples, ...cell, ...zones, element("p", "small", position));
  const frame = map.getBoundingClientRect();
  const left = Math.min(event.clientX - frame.left + 16, frame.width - readout.offsetWidth - 4);
  const above = event.clientY - frame.top - readout.offsetHeight - 20;
  const under = Math.min(event.clientY - frame.top + 24, frame.height - readout.offsetHeight);
  readout.style.left = `${Math.max(left, 0)}px`;
  readout.style.top = `${above >= 0 ? above : Math.max(under, 0)}px`;
}

// Plotly pans with one finger, but does not zoom with two.
let spread = null; // the distance between the fingers

function pinch(event) {
  if (spread && !event.touches.length) {
    // Plotly now ends the pan that the first finger began, which would undo the zoom.
    const { xaxis, yaxis } = map.layout;
    const view = { "xaxis.range": [...xaxis.range], "yaxis.range": [...yaxis.range] };
    setTimeout(() => Plotly.relayout(map, view));
    spread = null;
  }
  if (spread) event.stopPropagation();
  if (event.touches.length !== 2) return;
  const [one, other] = event.touches;
  const now = Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY);
  const clientX = (one.clientX + other.clientX) / 2;
  const clientY = (one.clientY + other.clientY) / 2;
  if (spread && now && event.type === "touchmove") zoom(now / spread, locate({ clientX, clientY }));
  spread = now;
}

// Start

const axis = { tickformat: "~f", showgrid: false, zeroline: false, ticks: "outside", nticks: 7 };
const framed = { ...axis, showline: true, mirror: true, linecolor: "#76818c" };
const view = wholeView();
await Plotly.newPlot(
  map,
  [],
  {
    xaxis: { ...framed, range: view["xaxis.range"], tickangle: 0 },
    yaxis: { ...framed, range: view["yaxis.range"], tickangle: -90, scaleanchor: "x" },
    margin: { l: 28, r: 6, t: 6, b: 28 },
    font: { family: "system-ui, sans-serif", size: 11 },
    dragmode: "pan",
    hovermode: false,
    showlegend: false,
  },
  { displayModeBar: false, doubleClick: false, responsive: true, scrollZoom: true, showTips: false },
);
byId("layer").append(...choices.map(({ title }) => element("option", "", title)));
for (const layer of points) {
  addSwitch(layer, drawPoints);
  byId("overlays").append(legendOf(layer.colourings[0].legend));
}
for (const layer of polygons) {
  layer.shown = true;
  addSwitch(layer, drawLayer);
}
await drawPoints();
map.on("plotly_relayout", drawPoints);
byId("layer").onchange = drawLayer;
byId("zoom-in").onclick = () => zoom(2);
byId("zoom-out").onclick = () => zoom(0.5);
byId("zoom-all").onclick = () => Plotly.relayout(map, wholeView());
map.onpointerdown = read;
map.onpointermove = (event) => (event.buttons ? byId("readout").replaceChildren() : read(event));
map.onpointerleave = ({ pointerType }) => pointerType === "mouse" && byId("readout").replaceChildren();
for (const name of ["touchstart", "touchmove", "touchend"]) map.addEventListener(name, pinch, true);
await drawLayer();
