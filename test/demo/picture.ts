import type { Cluster } from "../rig/cluster.ts";
import { DATABASE, SINGLE, WEB } from "./scenario.ts";

/** Draws the rollout as an SVG timeline, for the README: `npm run demo -- --picture docs/rollout.svg`. */

interface Sample {
  at: number;
  value: string;
}

interface Lane {
  label: string;
  samples: Sample[];
}

const COLOURS = {
  Waiting: "#d0d7de",
  Draining: "#e3b341",
  Rebooting: "#f47067",
  Soaking: "#6cb6ff",
  Done: "#8ddb8c",
};
const [PLAIN, SHORT, EXTRA] = ["#eaeef2", "#fff1c2", "#8250df"];
const STAGES: Record<string, keyof typeof COLOURS> = {
  Waiting: "Waiting",
  BeforeReboot: "Draining",
  Draining: "Draining",
  AfterDrain: "Draining",
  Rebooting: "Rebooting",
  AfterReboot: "Rebooting",
  AfterUncordon: "Soaking",
  Soaking: "Soaking",
};
const [WIDTH, LEFT, TOP, ROW] = [820, 100, 40, 26];

/** Starts recording, and returns the function that draws what was recorded. */
export function recordPicture(cluster: Cluster): () => string {
  const began = Date.now();
  const lane = (label: string, read: () => string): Lane => {
    const samples = [{ at: 0, value: read() }];
    cluster.mirror.onChange(() => {
      if (read() !== samples.at(-1)?.value) samples.push({ at: Date.now() - began, value: read() });
    });
    return { label, samples };
  };
  const lanes = [
    ...cluster.hosts.map(({ name, reboots }) =>
      lane(name, () => STAGES[cluster.phase(name) ?? ""] ?? (reboots.length > 0 ? "Done" : "Waiting")),
    ),
    lane("Leases held", () => String(cluster.slotHolders().length || "")),
    lane("db ready", () => `${cluster.serving("db")}/${DATABASE.replicas}`),
    lane("web ready", () => `${cluster.serving("web")}/${WEB.replicas}`),
    lane("single ready", () => `${cluster.serving("single")}/${SINGLE.replicas}`),
  ];
  return () => draw(lanes, Date.now() - began + 1000);
}

function draw(lanes: Lane[], duration: number): string {
  const xOf = (at: number): number => Math.round(LEFT + (at / duration) * (WIDTH - LEFT - 20));
  const bottom = TOP + lanes.length * ROW;
  const rows = lanes.flatMap(({ label, samples }, row) => [
    text(12, TOP + row * ROW + 15, label),
    ...samples.flatMap(({ at, value }, index) => {
      const width = xOf(samples[index + 1]?.at ?? duration) - xOf(at);
      return value && width > 0 ? span(xOf(at), TOP + row * ROW, width, value) : [];
    }),
  ]);
  const legend = Object.entries({ ...COLOURS, Short: SHORT, Extra: EXTRA }).flatMap(([name, colour], index) => [
    box(LEFT + index * 100, 12, 14, 14, colour),
    text(LEFT + index * 100 + 20, 23, name),
  ]);
  // At most twelve labels, so that a slow run's do not overlap.
  const step = 5000 * Math.ceil(duration / 60_000);
  const axis = Array.from({ length: Math.ceil(duration / step) }, (_, tick) =>
    text(xOf(tick * step), bottom + 14, `${(tick * step) / 1000} s`),
  );
  const frame = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${bottom + 26}" font-family="sans-serif" font-size="12">`;
  const title = "<title>Several nodes at once drain, reboot and soak, while the database keeps two of three</title>";
  return [frame, title, box(0, 0, WIDTH, bottom + 26, "#ffffff"), ...legend, ...rows, ...axis, "</svg>\n"].join("\n");
}

function span(x: number, y: number, width: number, value: string): string[] {
  const colour = COLOURS[value as keyof typeof COLOURS];
  if (colour) return [box(x, y, width, ROW - 4, colour)];
  const [ready = 0, wanted = ready] = value.split("/").map(Number);
  const fits = width > value.length * 7 + 4;
  return [
    box(x, y, Math.max(width - 1, 2), ROW - 4, ready < wanted ? SHORT : ready > wanted ? EXTRA : PLAIN),
    ...(fits ? [text(x + 4, y + 15, value)] : []),
  ];
}

function box(x: number, y: number, width: number, height: number, colour: string): string {
  return `<rect x="${x}" y="${y}" width="${width}" height="${height}" fill="${colour}"/>`;
}

function text(x: number, y: number, words: string): string {
  return `<text x="${x}" y="${y}" fill="#1f2328">${words}</text>`;
}
