import { readFileSync } from "node:fs";

/** What a process uses, from Linux's /proc. */

/** In MiB. `own` leaves out the pages of Node's program, which every Node process on the machine shares. */
export function memoryOf(pid: number | undefined): { resident: number; peak: number; own: number } {
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  const field = (name: string): number => Number(new RegExp(`${name}:\\s+(\\d+) kB`).exec(status)?.[1]) / 1024;
  return { resident: field("VmRSS"), peak: field("VmHWM"), own: field("RssAnon") };
}

const CLOCK_TICK = 10;

/** In milliseconds, user and system together. */
export function cpuTimeOf(pid: number | undefined): number {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]?.split(" ") ?? [];
  return (Number(fields[11]) + Number(fields[12])) * CLOCK_TICK;
}
