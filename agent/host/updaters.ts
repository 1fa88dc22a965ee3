import type { HostWarning } from "../../shared/api/node-reboot.ts";
import type { Blocker } from "../../shared/api/reasons.ts";
import { SECOND } from "../../shared/time/duration.ts";
import { HostBus } from "./bus.ts";
import { locksmithObstacles } from "./flatcar/locksmith.ts";
import { unheardSentinel } from "./flatcar/sysext.ts";
import { UpdateEngineSource } from "./flatcar/update-engine.ts";
import type { Boot, Host, SourceReading } from "./host.ts";
import { type OsRelease, readOsRelease } from "./os-release.ts";
import { type OstreeDeployments, rpmOstreeObstacles, rpmOstreeSource } from "./ostree/rpm-ostree.ts";
import { zincatiObstacles, zincatiWarnings } from "./ostree/zincati-config.ts";
import { sentinelSource } from "./sentinel.ts";
import { follow, type HostDeps } from "./source.ts";

const WARNINGS_LIFETIME = 5 * SECOND;

export interface UpdaterOptions {
  hostRoot: string;
  dbusAddress: string;
  sources: ("update-engine" | "sentinel" | "auto")[];
  /** Under the host root. */
  sentinelFile: string;
  /** Where the agent serves FleetLock, if it does. */
  fleetlockListen?: { port: number };
}

interface Updaters extends Pick<Host, "readings" | "refresh" | "obstacles"> {
  /** What they add to the facts of a boot, or know better. */
  facts(): Pick<Boot, "version" | "deployment" | "warnings">;
}

/** Whatever updates this machine. Resolves once each has been read, or has proved unreadable. */
export async function followUpdaters(
  options: UpdaterOptions,
  boot: () => Promise<Boot>,
  deps: HostDeps,
): Promise<Updaters> {
  const { hostRoot, dbusAddress, sentinelFile } = options;
  const release = await readOsRelease(hostRoot);
  const { names, undecided } = chooseSources(options, release);
  // A connection each, so that giving up on one hung daemon never cuts a call to another short.
  const ownBus = (): HostBus => new HostBus(dbusAddress, deps.clock, deps.signal);
  const hearsSentinel = names.has("sentinel");

  const ostree = release.isOstree ? await follow(rpmOstreeSource(ownBus()), deps) : undefined;
  // On such a host the file speaks of a deployment, whose version belongs in the need from the start.
  const onSentinel = ostree ? () => void ostree.refresh().then(deps.onChange) : deps.onChange;
  const [engine, sentinel] = await Promise.all([
    names.has("update-engine")
      ? follow(new UpdateEngineSource(ownBus(), { hostRoot, boot, isOptional: hearsSentinel }), deps)
      : undefined,
    hearsSentinel ? follow(sentinelSource(hostRoot, sentinelFile), { ...deps, onChange: onSentinel }) : undefined,
  ]);

  const rivals = async (): Promise<Blocker[]> => [
    ...(await locksmithObstacles(hostRoot)),
    ...(await zincatiObstacles(hostRoot)),
  ];
  async function readWarnings(): Promise<HostWarning[]> {
    const message = isCoreOs(release) ? ostree?.latest().problem : undefined;
    const unblockedBy = "Check rpm-ostreed.service, and that the agent has the host's /run/dbus.";
    const unheard = engine && (await unheardSentinel(hostRoot, engine.latest(), sentinel && sentinelFile));
    return [
      ...(await rivals()).map(({ cause, message, unblockedBy }) => ({ cause, message, unblockedBy })),
      ...(await zincatiWarnings(hostRoot, options.fleetlockListen?.port)),
      ...(unheard ? [unheardWarning(unheard)] : []),
      ...(message ? [{ cause: "VersionUnreadable", message, unblockedBy }] : []),
    ];
  }
  const warnings = await follow({ read: readWarnings, lifetime: () => WARNINGS_LIFETIME }, deps);
  // Nobody hears that file, so nobody can say that the node is up to date.
  const doubts = (): SourceReading[] =>
    warnings
      .latest()
      .filter(({ cause }) => cause === "SentinelUnheard" && sentinel?.latest().state !== "Needed")
      .map(({ message, unblockedBy }) => ({
        source: "sentinel",
        state: "Unreadable",
        problem: `${message} ${unblockedBy}`,
      }));

  return {
    readings: () => [...[engine, sentinel].flatMap((source) => source?.latest() ?? []), ...undecided, ...doubts()],
    refresh: async () => void (await Promise.all([engine, sentinel, ostree].map((source) => source?.refresh()))),
    async obstacles() {
      // No signal tells that a boot has been marked good, or that an update has been unstaged.
      await engine?.refresh();
      return [...(await rivals()), ...(engine?.latest().obstacles ?? []), ...rpmOstreeObstacles(ostree?.latest())];
    },
    facts: () => ({
      ...runningVersion(ostree?.latest(), release),
      deployment: ostree?.latest().problem ? "Unreadable" : ostree?.latest().next,
      warnings: warnings.latest().length > 0 ? warnings.latest() : undefined,
    }),
  };
}

/**
 * rpm-ostree names an image by its label, while os-release keeps the version of the image that it was built on. A
 * running version from the one cannot be compared with a staged version from the other.
 */
function runningVersion({ booted, isFailing }: OstreeDeployments = {}, release: OsRelease): Pick<Boot, "version"> {
  // On Fedora CoreOS the two agree.
  return booted ?? (isFailing && !isCoreOs(release) ? { version: undefined } : {});
}

function unheardWarning(file: string): HostWarning {
  return {
    cause: "SentinelUnheard",
    message: `Sysext updates ask for a reboot with ${file}, which the agent does not watch.`,
    unblockedBy: `Set the chart's agent.sources: [auto] and agent.sentinelFile: ${file}.`,
  };
}

function isCoreOs({ os, variant }: OsRelease): boolean {
  return os === "fedora" && variant === "coreos";
}

/** Resolves `auto`. Where it cannot, it gives a reading that says so, since a guess could read as "up to date". */
function chooseSources(
  { sources, hostRoot }: UpdaterOptions,
  release: OsRelease,
): { names: Set<SourceReading["source"]>; undecided: SourceReading[] } {
  const names = new Set(sources.filter((name) => name !== "auto"));
  // On Fedora CoreOS nothing is read: Zincati asks, by FleetLock.
  if (!sources.includes("auto") || isCoreOs(release)) return { names, undecided: [] };
  if (!release.os) {
    const problem = `--reboot-source auto found no os-release. Mount the host's /etc/os-release under ${hostRoot}, or name the source.`;
    return { names, undecided: [{ source: "sentinel", state: "Unreadable", problem }] };
  }
  if (release.os === "flatcar" || release.os === "coreos") names.add("update-engine");
  return { names: names.add("sentinel"), undecided: [] };
}
