import { readFileSync } from "node:fs";
import type { Blocker } from "../../shared/api/reasons.ts";
import { messageOf, UserError } from "../../shared/errors.ts";
import { SECOND } from "../../shared/time/duration.ts";
import { HostBus } from "./bus.ts";
import { hookFilesIn, runExecHook } from "./exec-hook.ts";
import type { Boot, Host, RebootAnswer } from "./host.ts";
import { inhibitorObstacles, isPreparingForShutdown, rebootThroughLogind } from "./logind.ts";
import { plainName, readOsRelease, readUpdateConf } from "./os-release.ts";
import { parseRebootCommand, rebootByCommand } from "./reboot-command.ts";
import type { HostDeps } from "./source.ts";
import { followUpdaters, type UpdaterOptions } from "./updaters.ts";

export interface HostOptions extends UpdaterOptions {
  bootIdFile: string;
  uptimeFile: string;
  rebootMethod: "logind" | "command";
  rebootCommand?: string;
  hooksDir?: string;
}

/** The machine that this process runs on. Resolves once each source has been read, or has proved unreadable. */
export async function openHost(options: HostOptions, deps: HostDeps): Promise<Host> {
  const { clock, signal } = deps;
  const command = options.rebootMethod === "command" ? parseRebootCommand(options.rebootCommand) : undefined;
  const bus = new HostBus(options.dbusAddress, clock, signal);
  const updaters = await followUpdaters(options, () => readBoot(options), deps);
  const inhibitors = (): Promise<Blocker[]> => inhibitorObstacles(bus, { optional: command !== undefined });

  async function reboot(): Promise<RebootAnswer> {
    if (await isPreparingForShutdown(bus)) return { outcome: "Accepted" };
    // Before systemd 257, logind lets root through root's own locks, whichever flags are passed.
    const [inhibitor] = await inhibitors();
    if (inhibitor) return { outcome: "Refused", error: inhibitor.message };
    if (!command) return rebootThroughLogind(bus);
    const answer = await rebootByCommand(command, clock, signal);
    // systemctl can fail because the shutdown that it started took its connection away.
    return answer.outcome === "Refused" && (await isPreparingForShutdown(bus)) ? { outcome: "Accepted" } : answer;
  }

  return {
    boot: async () => ({ ...(await readBoot(options)), ...updaters.facts() }),
    readings: updaters.readings,
    refresh: updaters.refresh,
    obstacles: async () => [...(await inhibitors()), ...(await updaters.obstacles())],
    isShuttingDown: () => isPreparingForShutdown(bus),
    reboot,
    hookFiles: () => hookFilesIn(options.hooksDir),
    runHook: (run, hookSignal) => runExecHook(options.hooksDir, run, clock, hookSignal),
  };
}

async function readBoot({ hostRoot, bootIdFile, uptimeFile }: HostOptions): Promise<Boot> {
  const id = firstWordOf(bootIdFile, "the boot id", "Correct --boot-id-file.");
  const uptime = firstWordOf(uptimeFile, "the uptime", "The agent needs /proc.");
  const [{ os, version }, group] = await Promise.all([
    readOsRelease(hostRoot),
    readUpdateConf(hostRoot).then(
      ({ GROUP }) => plainName(GROUP),
      () => undefined,
    ),
  ]);
  if (!(Number(uptime) >= 0)) throw new UserError(`${uptimeFile} does not hold an uptime. It must begin with seconds.`);
  return { id, uptime: Math.round(Number(uptime) * SECOND), os, version, group };
}

function firstWordOf(file: string, what: string, fix: string): string {
  try {
    // An empty boot id differs from the last one, and so would count as a reboot.
    const word = /\S+/.exec(readFileSync(file, "utf8"))?.[0];
    if (!word) throw new Error(`${file} is empty`);
    return word;
  } catch (cause) {
    throw new UserError(`Cannot read ${what} (${messageOf(cause)}). ${fix}`, { cause });
  }
}
