import { readFile } from "node:fs/promises";
import { messageOf, UserError } from "../../shared/errors.ts";
import { SECOND } from "../../shared/time/duration.ts";
import { HostBus } from "./bus.ts";
import { runExecHook } from "./exec-hook.ts";
import type { Boot, Host, HostObstacle, RebootAnswer, SourceReading } from "./host.ts";
import { locksmithObstacles } from "./locksmith.ts";
import { inhibitorObstacles, isPreparingForShutdown, rebootThroughLogind } from "./logind.ts";
import { nameOf, type OsRelease, readOsRelease, readUpdateConf } from "./os-release.ts";
import { parseRebootCommand, rebootByCommand } from "./reboot-command.ts";
import { sentinelSource } from "./sentinel.ts";
import { follow, type HostDeps } from "./source.ts";
import { updateEngineSource } from "./update-engine.ts";

export interface HostOptions {
  hostRoot: string;
  dbusAddress: string;
  bootIdFile: string;
  uptimeFile: string;
  sources: ("update-engine" | "sentinel" | "auto")[];
  /** Under the host root. */
  sentinelFile: string;
  rebootMethod: "logind" | "command";
  rebootCommand?: string;
  hooksDir?: string;
}

/** The machine that this process runs on. Resolves once each source has been read, or has proved unreadable. */
export async function openHost(options: HostOptions, deps: HostDeps): Promise<Host> {
  const { clock, signal } = deps;
  const command = options.rebootMethod === "command" ? parseRebootCommand(options.rebootCommand) : undefined;
  const bus = new HostBus(options.dbusAddress, clock, signal);
  // A connection of its own, so that giving up on a hung update_engine never cuts a call to logind short.
  const engineBus = new HostBus(options.dbusAddress, clock, signal);

  const { names, undecided } = chooseSources(options, await readOsRelease(options.hostRoot));
  const sources = await Promise.all(
    names.map((name) =>
      follow(
        name === "sentinel" ? sentinelSource(options.hostRoot, options.sentinelFile) : updateEngineSource(engineBus),
        deps,
      ),
    ),
  );
  const inhibitors = (): Promise<HostObstacle[]> => inhibitorObstacles(bus, { optional: command !== undefined });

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
    boot: () => readBoot(options),
    readings: () => [...sources.map((source) => source.latest()), ...undecided],
    refresh: async () => void (await Promise.all(sources.map((source) => source.refresh()))),
    obstacles: async () => [...(await inhibitors()), ...(await locksmithObstacles(options.hostRoot))],
    isShuttingDown: () => isPreparingForShutdown(bus),
    reboot,
    runHook: (run, hookSignal) => runExecHook(options.hooksDir, run, clock, hookSignal),
  };
}

/** Resolves `auto`. Where it cannot, it gives a reading that says so, since a guess could read as "up to date". */
function chooseSources(
  { sources, hostRoot }: HostOptions,
  { os, variant }: OsRelease,
): { names: SourceReading["source"][]; undecided: SourceReading[] } {
  const names = new Set(sources.filter((name) => name !== "auto"));
  const undecided: SourceReading[] = [];
  // On Fedora CoreOS nothing is read: Zincati asks, by FleetLock.
  if (sources.includes("auto") && !(os === "fedora" && variant === "coreos")) {
    if (os) names.add(os === "flatcar" || os === "coreos" ? "update-engine" : "sentinel");
    else {
      const problem = `--reboot-source auto found no os-release. Mount the host's /etc and /usr/lib under ${hostRoot}, or name the source.`;
      undecided.push({ source: "sentinel", state: "Unreadable", problem });
    }
  }
  return { names: [...names], undecided };
}

async function readBoot({ hostRoot, bootIdFile, uptimeFile }: HostOptions): Promise<Boot> {
  const [id, uptime, { os, version }, group] = await Promise.all([
    firstWordOf(bootIdFile, "the boot id", "Correct --boot-id-file."),
    firstWordOf(uptimeFile, "the uptime", "The agent needs /proc."),
    readOsRelease(hostRoot),
    readUpdateConf(hostRoot).then(
      ({ GROUP }) => nameOf(GROUP),
      () => undefined,
    ),
  ]);
  if (!(Number(uptime) >= 0)) throw new UserError(`${uptimeFile} does not hold an uptime. It must begin with seconds.`);
  return { id, uptime: Math.round(Number(uptime) * SECOND), os, version, group };
}

async function firstWordOf(file: string, what: string, fix: string): Promise<string> {
  try {
    // An empty boot id differs from the last one, and so would count as a reboot.
    const word = /\S+/.exec(await readFile(file, "utf8"))?.[0];
    if (!word) throw new Error(`${file} is empty`);
    return word;
  } catch (cause) {
    throw new UserError(`Cannot read ${what} (${messageOf(cause)}). ${fix}`, { cause });
  }
}
