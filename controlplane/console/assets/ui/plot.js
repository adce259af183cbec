// Draws lines with uPlot: a band for each interval, and shading behind windows that are not whole.
import uPlot from '../vendor/uplot.js';
import { clock, elapsed } from '../lib/format.js';

const height = 190; // as in results.css
const faint = '#8883';
const compact = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 4 });

function shade(plot, { answers, chosen }) {
  const { ctx, bbox } = plot;
  const x = (ms) => Math.max(bbox.left, plot.valToPos(ms / 1000, 'x', true));
  ctx.save();
  answers.forEach((answer, i) => {
    const from = x(Math.max(answer.startMs, answers[i - 1]?.endMs ?? 0));
    if (!answer.complete || answer.short) {
      ctx.fillStyle = answer.complete ? '#8882' : '#e5a00d28';
      ctx.fillRect(from, bbox.top, x(answer.endMs) - from, bbox.height);
    }
    if (answer.start === chosen) {
      ctx.fillStyle = '#888';
      ctx.fillRect(x(answer.endMs), bbox.top, devicePixelRatio, bbox.height);
    }
  });
  ctx.restore();
}

function axes(element, isDuration) {
  const { color, fontFamily } = getComputedStyle(element);
  const axis = { stroke: color, font: `11px ${fontFamily}`, ticks: { show: false }, grid: { stroke: faint, width: 1 } };
  return [
    { ...axis, size: 28, space: 90, grid: { show: false }, values: (_, ticks) => ticks.map((s) => clock(s * 1000, ticks[1] - ticks[0] < 1)) },
    { ...axis, size: isDuration ? 62 : 46, space: 40, values: (_, ticks) => ticks.map((y) => (isDuration ? elapsed(y * 1000) : compact.format(y))) },
  ];
}

/** state.current is read at each draw: {answers, chosen, range, onChoose}. */
export function makePlot(element, { colors, isDuration, state, onHover }) {
  const edge = { stroke: 'transparent', points: { show: false } };
  const plot = new uPlot({
    width: element.clientWidth, height, padding: [12, 36, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    tzDate: (s) => uPlot.tzDate(new Date(s * 1000), 'Etc/UTC'),
    scales: {
      x: { range: () => state.current.range },
      y: { range: (_, least, most) => (least || most ? uPlot.rangeNum(Math.min(least, 0), Math.max(most, 0), 0.1, true) : [0, 1]) },
    },
    axes: axes(element, isDuration),
    series: [{}, ...colors.flatMap((color) => [{ stroke: color, width: 1.75, points: { size: 4, fill: color } }, { ...edge }, { ...edge }])],
    bands: colors.map((color, i) => ({ series: [3 * i + 2, 3 * i + 3], fill: `${color}30` })),
    hooks: { drawClear: [(self) => shade(self, state.current)], setCursor: [(self) => onHover(self.cursor.idx ?? null)] },
  }, null, element);
  plot.over.addEventListener('click', () => state.current.onChoose(state.current.answers[plot.cursor.idx]));
  const watcher = new ResizeObserver(() => plot.setSize({ width: element.clientWidth, height }));
  watcher.observe(element);
  return {
    draw: (answers, lines) => plot.setData([answers.map((answer) => answer.endMs / 1000), ...lines.flatMap((line) => [line.values, line.highs, line.lows])]),
    destroy() {
      watcher.disconnect();
      plot.destroy();
    },
  };
}
