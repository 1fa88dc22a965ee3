import { because } from "../../../shared/api/causes.ts";
import type { Blocker } from "../../../shared/api/reasons.ts";
import { messageOf } from "../../../shared/errors.ts";
import { MINUTE, SECOND } from "../../../shared/time/duration.ts";
import { BusError, type HostBus, PROPERTIES, readProperty } from "../bus.ts";
import type { OstreeDeployment } from "../host.ts";
import { plainName } from "../os-release.ts";
import type { Source } from "../source.ts";

const NAME = "org.projectatomic.rpmostree1";
const SYSROOT = { destination: NAME, path: "/org/projectatomic/rpmostree1/Sysroot", interface: `${NAME}.Sysroot` };
/** Not NameOwnerChanged: the daemon leaves when it is idle, and asking it then would start it again. */
const CHANGED = `type='signal',path='${SYSROOT.path}',interface='${PROPERTIES}',member='PropertiesChanged'`;
const NEVER_ANSWERS = /\.(AccessDenied|Unknown\w+|UnitMasked|NoSuchUnit)$/;

export interface OstreeDeployments {
  /** Of the running deployment, once the daemon has answered. A failure does not unsay it. */
  booted?: { version?: string };
  /** The first in boot order, unless that is the running one. */
  next?: OstreeDeployment;
  problem?: string;
  /** The daemon is there to be asked, so asking again may tell of an update. */
  isFailing?: boolean;
}

type Entry = Record<string, { value: unknown } | undefined>;

/** Says what an ostree host would boot. It never asks for a reboot: Zincati or a sentinel does. */
export function rpmOstreeSource(bus: HostBus): Source<OstreeDeployments> {
  let booted: OstreeDeployments["booted"];
  return {
    subscribe: (cue) => bus.subscribe([CHANGED], cue),
    // Each call may start the daemon. It is also asked whenever the answer is about to matter.
    lifetime: ({ problem, isFailing }) => (isFailing ? 15 * SECOND : (problem ? 5 : 60) * MINUTE),
    async read() {
      try {
        // bootc and ostree itself deploy behind the daemon's back.
        await bus.call({ ...SYSROOT, member: "Reload" });
        const entries = (await readProperty(bus, SYSROOT, "Deployments")) as Entry[];
        const [first, running] = [entries[0], entries.find((entry) => entry.booted?.value === true)];
        booted = running && { version: deploymentOf(running).version };
        return { booted, next: first && first !== running ? deploymentOf(first) : undefined };
      } catch (error) {
        const isFailing =
          error instanceof BusError && !error.isNobodyThere && !NEVER_ANSWERS.test(error.errorName ?? "");
        return { booted, problem: `Cannot ask rpm-ostree which version is staged (${messageOf(error)}).`, isFailing };
      }
    },
  };
}

/** Any reboot would boot what is staged, which may be a version that is halted or denied. */
export function rpmOstreeObstacles({ problem, isFailing }: OstreeDeployments = {}): Blocker[] {
  if (!problem || !isFailing) return [];
  const unblockedBy = "Repair rpm-ostreed.service, or mask it if this host does not use it.";
  return [{ ...because("DeploymentUnreadable"), subject: "rpm-ostree", message: problem, unblockedBy }];
}

function deploymentOf(entry: Entry): OstreeDeployment {
  const version = entry.version?.value;
  return {
    version: typeof version === "string" ? plainName(version) : undefined,
    isLocked: entry["finalization-locked"]?.value === true,
    isRollback: entry.staged?.value === false || undefined,
  };
}
