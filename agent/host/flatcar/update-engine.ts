import type { Blocker } from "../../../shared/api/reasons.ts";
import { messageOf } from "../../../shared/errors.ts";
import { UNSTAGED_FILE } from "../../../shared/rules/unstaging.ts";
import { MINUTE, SECOND } from "../../../shared/time/duration.ts";
import { type BusSignal, DAEMON, type HostBus } from "../bus.ts";
import { changedAt, isMasked } from "../files.ts";
import type { Boot, Partition, SourceReading } from "../host.ts";
import { plainName, readUpdateConf } from "../os-release.ts";
import { REBOOT_REQUIRED } from "../sentinel.ts";
import type { Source } from "../source.ts";
import { type Prefs, readPrefs } from "./disk.ts";
import {
  type Checks,
  type EngineStatus,
  hasFailedOnDisk,
  heard,
  IDLE,
  installObstacles,
  isFreshlyUpdated,
  type Marking,
  marked,
  NEVER_MARKED_GOOD,
  NOT_YET_GOOD,
  STAGED,
  stagedVersion,
} from "./status.ts";

const NAME = "com.coreos.update1";
const UNIT = "update-engine.service";
const MANAGER = { destination: NAME, path: "/com/coreos/update1", interface: `${NAME}.Manager` };

const MATCH_RULES = [
  `type='signal',interface='${MANAGER.interface}',member='StatusUpdate'`,
  `type='signal',sender='${DAEMON.destination}',member='NameOwnerChanged',arg0='${NAME}'`,
];

const LIFETIMES: Record<SourceReading["state"], number> = {
  // Nothing announces that the bus is back.
  Unreadable: SECOND,
  // ResetStatus sends no signal.
  Needed: 30 * SECOND,
  NotNeeded: 10 * MINUTE,
};

const CHECK_FAILED =
  "update_engine's last check or download failed, so the node may be missing updates. See `journalctl -u update-engine` on it.";

interface EngineOptions {
  hostRoot: string;
  boot: () => Promise<Boot>;
  /** Another source serves a host whose update_engine is masked. */
  isOptional: boolean;
}

type EngineReading = Omit<SourceReading, "source">;

/** Flatcar's updater. Anyone on the bus can send a StatusUpdate, so only the daemon's own answer stages anything. */
export class UpdateEngineSource implements Source<SourceReading> {
  readonly #bus: HostBus;
  readonly #options: EngineOptions;
  readonly #signals: BusSignal[] = [];
  #checks: Checks = {};
  #marking: Marking = {};

  constructor(bus: HostBus, options: EngineOptions) {
    this.#bus = bus;
    this.#options = options;
  }

  subscribe(cue: () => void): void {
    this.#bus.subscribe(MATCH_RULES, (signal) => {
      if (signal?.member === "StatusUpdate") this.#signals.push(signal);
      cue();
    });
  }

  lifetime({ state }: SourceReading): number {
    return LIFETIMES[state];
  }

  async read(): Promise<SourceReading> {
    const { hostRoot, boot: readBoot } = this.#options;
    // Before the status, or an unstaging between the two would seem older than the update that it removed.
    const unstagedAt = await changedAt(hostRoot, UNSTAGED_FILE).catch(() => undefined);
    const answer = await this.#ask().catch(messageOf);
    const engine = typeof answer === "string" ? undefined : answer;
    const boot = await readBoot().catch(() => undefined);
    const prefs = await readPrefs(hostRoot, boot?.uptime);
    if (boot) this.#marking = marked(this.#marking, engine, prefs, boot);
    const reading =
      typeof answer === "string" ? await this.#whileAway(answer, prefs, boot) : await this.#judge(answer, prefs);
    const partition = await this.#otherPartition(reading, prefs, boot, unstagedAt);
    return { source: "update-engine", ...reading, partition, unstagedAt };
  }

  async #ask(): Promise<EngineStatus> {
    try {
      const engine = statusOf(await this.#bus.call({ ...MANAGER, member: "GetStatus" }));
      if (this.#signals.length > 0) {
        const [owner] = await this.#bus.call({ ...DAEMON, member: "GetNameOwner", signature: "s", body: [NAME] });
        const own = this.#signals.filter(({ sender }) => sender === owner);
        this.#checks = own.map(({ values }) => statusOf(values)).reduce(heard, this.#checks);
        // Signals come in order, and these may be newer than the answer.
        if (own.length > 0) return engine;
      }
      this.#checks = heard(this.#checks, engine);
      return engine;
    } finally {
      this.#signals.length = 0;
    }
  }

  async #judge(engine: EngineStatus, prefs: Prefs): Promise<EngineReading> {
    if (engine.status === STAGED) return { state: "Needed", version: stagedVersion(engine, prefs), engine };
    if (engine.status === IDLE && hasFailedOnDisk(prefs)) this.#checks.failing ??= true;
    const problem = this.#checks.failing && !(await this.#isTurnedOff()) ? CHECK_FAILED : undefined;
    const obstacles = [...installObstacles(engine), ...(this.#marking.isGood ? [] : [NOT_YET_GOOD])];
    return { state: "NotNeeded", engine, problem, obstacles };
  }

  async #whileAway(error: string, prefs: Prefs, boot: Boot | undefined): Promise<EngineReading> {
    const { hostRoot, isOptional } = this.#options;
    if (await isMasked(hostRoot, UNIT)) {
      const problem = `${UNIT} is masked. Use --reboot-source auto, which also hears of sysext updates.`;
      return isOptional ? { state: "NotNeeded" } : { state: "Unreadable", problem };
    }
    const isUpdated = boot && isFreshlyUpdated(prefs, boot);
    const obstacles: Blocker[] = isUpdated && !this.#marking.isGood ? [NEVER_MARKED_GOOD] : [];
    const fix = `Check ${UNIT} and --dbus-address, or choose another --reboot-source.`;
    return { state: "Unreadable", problem: `Cannot ask update_engine (${error}). ${fix}`, obstacles };
  }

  /** After a reset the daemon denies the update, but its files tell of it until the next check. */
  async #otherPartition(
    { state, version }: EngineReading,
    { answer, stagedFrom }: Prefs,
    boot: Boot | undefined,
    unstagedAt = 0,
  ): Promise<Partition | undefined> {
    const sentinelAt = (): Promise<number | undefined> =>
      changedAt(this.#options.hostRoot, REBOOT_REQUIRED).catch(() => undefined);
    if (state === "Needed") return { version, sentinelAt: await sentinelAt() };
    if (!boot || !stagedFrom || stagedFrom.version !== boot.version) return undefined;
    // The machine's own clock, which is the one that dates its files.
    if (stagedFrom.at < Math.max(Date.now() - boot.uptime, unstagedAt)) return undefined;
    const touchedAt = await sentinelAt();
    return { version: answer?.version, sentinelAt: touchedAt && touchedAt <= stagedFrom.at ? touchedAt : undefined };
  }

  /** Flatcar's documented way to stop updates makes every check fail. */
  async #isTurnedOff(): Promise<boolean> {
    return (await readUpdateConf(this.#options.hostRoot).catch(() => undefined))?.SERVER === "disabled";
  }
}

function statusOf([lastChecked, , status, version]: unknown[]): EngineStatus {
  if (typeof status !== "string" || typeof version !== "string") throw new Error("its reply is not a status");
  return {
    status: plainName(status) ?? "",
    newVersion: plainName(version) ?? "",
    lastCheckedTime: Number(lastChecked),
  };
}
