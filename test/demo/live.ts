import { styleText } from "node:util";
import type { Cluster } from "../rig/cluster.ts";
import type { Machine } from "../rig/machine.ts";
import { DATABASE, SINGLE, WEB } from "./scenario.ts";

const WIDTHS = [8, 10, 15, 10, 0];

/** Redraws a table in a terminal, and prints a line for each change in a pipe. Returns the function that stops it. */
export function showLive(cluster: Cluster): () => void {
  const began = Date.now();
  const elapsed = (): string => `${((Date.now() - began) / 1000).toFixed(1)} s`;
  const show = process.stdout.isTTY ? tableOf(cluster, elapsed) : logOf(cluster, elapsed);
  let stopped = false;
  const timer = setInterval(show, 100);
  const stopListening = process.stdout.isTTY ? undefined : cluster.mirror.onChange(show);
  return () => {
    clearInterval(timer);
    stopListening?.();
    if (!stopped) show();
    stopped = true;
  };
}

function tableOf(cluster: Cluster, elapsed: () => string): () => void {
  let height = 0;
  return () => {
    // A line that wrapped would throw off the count of lines to go back up.
    const fit = (line: string): string => line.slice(0, (process.stdout.columns || 80) - 1);
    const lines = [
      styleText("bold", fit(row(["NODE", "VERSION", "PHASE", "MACHINE", "WAITING FOR"]))),
      ...cluster.hosts.map((host) => styleText(colourOf(cluster, host), fit(row(cellsOf(cluster, host))))),
      "",
      fit(`Leases: ${holderOf(cluster)}`),
      fit(`Ready: ${readyOf(cluster)}   (${elapsed()})`),
    ];
    process.stdout.write(`${height ? `\x1b[${height}F` : ""}${lines.map((line) => `${line}\x1b[K\n`).join("")}`);
    height = lines.length;
  };
}

function logOf(cluster: Cluster, elapsed: () => string): () => void {
  const shown = new Map<string, string>();
  return () => {
    for (const host of cluster.hosts) {
      const line = row([host.name, host.version, phaseOf(cluster, host), ""]);
      if (shown.get(host.name) === line) continue;
      shown.set(host.name, line);
      console.log(`${elapsed().padStart(6)}  ${line.slice(0, 33)}${readyOf(cluster)}  Leases: ${holderOf(cluster)}`);
    }
  };
}

function cellsOf(cluster: Cluster, host: Machine): string[] {
  const { waitingFor = "", turn } = cluster.status(host.name);
  const state = cluster.isCordoned(host.name) ? "cordoned" : "up";
  return [
    host.name,
    host.version,
    phaseOf(cluster, host),
    host.up ? state : "down",
    turn ? (turn.waitingFor ?? "") : waitingFor,
  ];
}

function phaseOf(cluster: Cluster, { name }: Machine): string {
  return cluster.phase(name) ?? "";
}

function colourOf(cluster: Cluster, host: Machine): "red" | "yellow" | "green" | "reset" {
  if (!host.up) return "red";
  if (cluster.status(host.name).turn) return "yellow";
  return host.reboots.length > 0 ? "green" : "reset";
}

function holderOf(cluster: Cluster): string {
  return cluster.slotHolders().join(", ") || "free";
}

function readyOf(cluster: Cluster): string {
  return `db ${cluster.serving("db")}/${DATABASE.replicas}  web ${cluster.serving("web")}/${WEB.replicas}  single ${cluster.serving("single")}/${SINGLE.replicas}`;
}

function row(cells: string[]): string {
  return cells.map((cell, column) => cell.padEnd(WIDTHS[column] ?? 0)).join("");
}
