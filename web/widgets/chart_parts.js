// What the configurations of all charts have in common. Colours come from the style sheet.

export const FONT_SIZE = 12;
export const LINE_MAX = 48;

/** @param {string} name */
export function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/**
 * @param {string} text
 * @param {number} length
 */
export function clipped(text, length) {
  const characters = [...text];
  return characters.length > length ? `${characters.slice(0, length - 1).join("")}…` : text;
}

/** For a canvas's context. */
export function canvasFont() {
  return `${FONT_SIZE}px ${getComputedStyle(document.body).fontFamily}`;
}

export function axisStyle() {
  const font = { family: getComputedStyle(document.body).fontFamily, size: FONT_SIZE };
  return {
    ticks: { color: colour("muted"), font, padding: 6 },
    grid: { color: colour("line"), drawBorder: false, drawTicks: false },
  };
}

/**
 * Writes labels inside the canvas, and leaves out one that would cover another.
 * @param {any} chart
 */
export function labeller({ ctx, width }) {
  /** @type {{left: number, right: number, y: number}[]} */
  const taken = [];
  return (/** @type {string} */ text, /** @type {number} */ x, /** @type {number} */ y) => {
    const size = ctx.measureText(text).width;
    const left = Math.max(0, Math.min(x - size / 2, width - size));
    const box = { left, right: left + size + FONT_SIZE / 2, y };
    const covers = taken.some((other) =>
      other.left < box.right && box.left < other.right && Math.abs(other.y - y) < FONT_SIZE);
    if (covers) return;
    taken.push(box);
    ctx.clearRect(left, y - FONT_SIZE, size, FONT_SIZE * 1.25);
    ctx.fillText(text, left, y);
  };
}

/** @param {import("./chart.js").Stop[]} stops */
function tooltip(stops) {
  /** @param {{dataIndex: number}[]} items */
  const lines = ([item]) => (item && stops[item.dataIndex] ? stops[item.dataIndex].description : [])
    .map((line) => clipped(line, LINE_MAX));
  return {
    displayColors: false,
    padding: 10,
    caretPadding: 10,
    backgroundColor: colour("text"),
    titleColor: colour("panel"),
    bodyColor: colour("panel"),
    bodySpacing: 4,
    filter: (/** @type {unknown} */ _, /** @type {number} */ index) => index === 0,
    callbacks: {
      title: (/** @type {any[]} */ items) => lines(items)[0],
      label: (/** @type {any} */ item) => lines([item]).slice(1),
    },
  };
}

/**
 * @param {import("./chart.js").Stop[]} stops
 * @param {object} annotations what the chart's own plug-in of that name is given
 */
export function commonOptions(stops, annotations) {
  return {
    animation: false,
    maintainAspectRatio: false,
    plugins: { legend: { display: false }, tooltip: tooltip(stops), annotations },
  };
}
