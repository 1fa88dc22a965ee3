import { messageOf } from "../../shared/errors.ts";
import { MINUTE, SECOND } from "../../shared/time/duration.ts";
import type { HostBus } from "./bus.ts";
import type { SourceReading } from "./host.ts";
import { nameOf } from "./os-release.ts";
import type { Source } from "./source.ts";

const NAME = "com.coreos.update1";
const MANAGER = { destination: NAME, path: "/com/coreos/update1", interface: `${NAME}.Manager` };
const STAGED = "UPDATE_STATUS_UPDATED_NEED_REBOOT";
/** What a daemon that restarted while staged gives for the version. */
const NO_VERSION = "0.0.0";

const MATCH_RULES = [
  `type='signal',interface='${MANAGER.interface}',member='StatusUpdate'`,
  `type='signal',sender='org.freedesktop.DBus',member='NameOwnerChanged',arg0='${NAME}'`,
];

const LIFETIMES: Record<SourceReading["state"], number> = {
  // Nothing announces that the bus is back.
  Unreadable: SECOND,
  // ResetStatus sends no signal.
  Needed: 30 * SECOND,
  NotNeeded: 10 * MINUTE,
};

/** Flatcar's updater. Anyone on the bus can send a StatusUpdate, so it is only a cue to ask the daemon. */
export function updateEngineSource(bus: HostBus): Source {
  return {
    subscribe: (cue) => bus.subscribe(MATCH_RULES, cue),
    lifetime: ({ state }) => LIFETIMES[state],
    async read() {
      try {
        return readingOf(await bus.call({ ...MANAGER, member: "GetStatus" }));
      } catch (error) {
        const fix = "Check update-engine.service and --dbus-address, or choose another --reboot-source.";
        const problem = `Cannot ask update_engine (${messageOf(error)}). ${fix}`;
        return { source: "update-engine", state: "Unreadable", problem };
      }
    },
  };
}

function readingOf([lastChecked, , status, version]: unknown[]): SourceReading {
  if (typeof status !== "string" || typeof version !== "string") throw new Error("its reply is not a status");
  const engine = {
    status: nameOf(status) ?? "",
    newVersion: nameOf(version) ?? "",
    lastCheckedTime: Number(lastChecked),
  };
  if (status !== STAGED) return { source: "update-engine", state: "NotNeeded", engine };
  return {
    source: "update-engine",
    state: "Needed",
    version: version === NO_VERSION ? undefined : nameOf(version),
    engine,
  };
}
