// A chart that is redrawn in place as its data or the colour scheme changes. To the keyboard and
// to screen readers it is a slider whose value is one of its stops, in words.

import { element } from "../lib/dom.js";

/**
 * @typedef {object} Stop a place on the chart that can be chosen
 * @property {string[]} description the lines of its tooltip
 * @property {number} [position] rises along the chart and outlasts updates; by default its index
 * @property {string} [href] where a click or Enter leads
 */

/** @typedef {{stops: Stop[]}} Drawing plain data, with at least one stop */

/**
 * Chart.js, which index.html loads. It comes without types.
 * @type {any}
 */
export const Chart = Reflect.get(window, "Chart");
const darkScheme = matchMedia("(prefers-color-scheme: dark)");

class SliderChart extends HTMLElement {
  constructor() {
    super();
    /** @type {Drawing} */
    this.drawing = { stops: [] };
    /** @type {(drawing: any) => any} */
    this.configure = () => ({});
    /** Of the chosen stop. Until the reader comes to the chart, that is the last one. */
    this.position = Infinity;
    /** @type {any} */
    this.chart = null;
    this.redraw = this.redraw.bind(this);
    this.addEventListener("keydown", (event) => this.onKey(event));
    this.addEventListener("focus", () => {
      if (this.matches(":focus-visible")) this.choose(this.chosen);
    });
    this.addEventListener("blur", () => this.showChosen(false));
  }

  connectedCallback() {
    this.replaceChildren(element("canvas", { "aria-hidden": "true" }));
    this.chart = new Chart(this.firstChild, this.configuration());
    this.describeChosen();
    darkScheme.addEventListener("change", this.redraw);
  }

  disconnectedCallback() {
    darkScheme.removeEventListener("change", this.redraw);
    this.chart.destroy();
    this.chart = null;
  }

  /** @param {SliderChart} fresh */
  update(fresh) {
    this.setAttribute("aria-label", `${fresh.getAttribute("aria-label")}`);
    this.style.cssText = fresh.style.cssText;
    if (JSON.stringify(fresh.drawing) === JSON.stringify(this.drawing)) return;
    this.drawing = fresh.drawing;
    this.redraw();
  }

  configuration() {
    const { options, ...rest } = this.configure(this.drawing);
    /** @type {(event: unknown, under: {index: number}[]) => unknown} */
    const onClick = (_, [first]) => first && this.open(first.index);
    return { ...rest, options: { ...options, onClick } };
  }

  redraw() {
    const { data, options } = this.configuration();
    Object.assign(this.chart, { data, options });
    this.chart.update();
    this.describeChosen();
    // Chart.js itself keeps up the tooltip that is under the pointer.
    if (this.matches(":focus-visible")) this.showChosen(true);
    else if (!this.matches(":hover")) this.showChosen(false);
  }

  get positions() {
    return this.drawing.stops.map(({ position }, i) => (position === undefined ? i : position));
  }

  get chosen() {
    const index = this.positions.findIndex((position) => position >= this.position);
    return index < 0 ? this.drawing.stops.length - 1 : index;
  }

  /** @param {number} index */
  choose(index) {
    this.position = this.positions[Math.max(0, Math.min(index, this.drawing.stops.length - 1))];
    this.describeChosen();
    this.showChosen(true);
  }

  describeChosen() {
    const { stops } = this.drawing;
    this.setAttribute("aria-valuemax", `${stops.length}`);
    this.setAttribute("aria-valuenow", `${this.chosen + 1}`);
    this.setAttribute("aria-valuetext", stops[this.chosen].description.join(". "));
  }

  /** @param {boolean} shows */
  showChosen(shows) {
    if (!this.chart) return;
    const active = shows ? [{ datasetIndex: 0, index: this.chosen }] : [];
    this.chart.setActiveElements(active);
    this.chart.tooltip.setActiveElements(active, { x: 0, y: 0 });
    this.chart.render();
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const { chosen } = this;
    const leap = Math.ceil(this.drawing.stops.length / 10);
    /** @type {Record<string, number | undefined>} */
    const moves = {
      ArrowLeft: chosen - 1, ArrowDown: chosen - 1, ArrowRight: chosen + 1, ArrowUp: chosen + 1,
      PageDown: chosen - leap, PageUp: chosen + leap, Home: 0, End: Infinity,
    };
    const index = moves[event.key];
    if (event.key === "Enter") this.open(chosen);
    if (index === undefined) return;
    event.preventDefault();
    this.choose(index);
  }

  /** @param {number} index */
  open(index) {
    const { href } = this.drawing.stops[index];
    if (href) this.dispatchEvent(new CustomEvent("go", { bubbles: true, detail: href }));
  }
}

customElements.define("slider-chart", SliderChart);

/**
 * @template {Drawing} Own
 * @param {object} chart
 * @param {string} chart.label
 * @param {Own} chart.drawing
 * @param {(drawing: Own) => object} chart.configure tells Chart.js what to draw. Its first dataset
 *   has one point for each stop.
 * @param {import("../lib/dom.js").Content[]} chart.legend
 * @param {string} chart.help
 * @param {number} [chart.height] in rem; by default the style sheet's
 */
export function chartFigure({ label, drawing, configure, legend, help, height }) {
  const chart = Object.assign(new SliderChart(), { drawing, configure, tabIndex: 0 });
  const attributes =
    { role: "slider", "aria-label": label, "aria-describedby": "chart-help", "aria-valuemin": "1" };
  for (const [name, value] of Object.entries(attributes)) chart.setAttribute(name, value);
  if (height) chart.style.height = `${height}rem`;
  return element("figure", {}, chart,
    element("p", { class: "legend" }, legend, element("span", { id: "chart-help" }, help)));
}
