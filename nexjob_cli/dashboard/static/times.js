// Times in the browser's own zone, and the chart's tooltip.

const format = (options) => new Intl.DateTimeFormat(undefined, { hourCycle: "h23", ...options }).format;
const FORMS = {
  time: format({ timeStyle: "short" }),
  full: format({ dateStyle: "medium", timeStyle: "medium" }),
  zoned: format({ dateStyle: "full", timeStyle: "long" }),
};
const PERIOD = 15 * 60 * 1000;

export function localize(root) {
  for (const time of root.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    time.title = FORMS.zoned(moment);
    if (time.dataset.clock) time.textContent = FORMS[time.dataset.clock](moment);
  }
}

export function explainChart({ target }) {
  const readout = document.getElementById("readout");
  if (!readout) return;
  const column = target.closest("[data-period]");
  readout.hidden = !column;
  if (!column) return;
  const start = Date.parse(column.dataset.period);
  readout.textContent = `${FORMS.time(start)}–${FORMS.time(start + PERIOD)}\n${column.dataset.figures}`;
  const x = column.getBoundingClientRect().left - readout.parentElement.getBoundingClientRect().left;
  const fitsRight = x + 24 + readout.offsetWidth < readout.parentElement.offsetWidth;
  readout.style.left = `${fitsRight ? x + 20 : Math.max(0, x - readout.offsetWidth - 8)}px`;
}
