import { because } from "../../shared/api/causes.ts";
import type { Blocker } from "../../shared/api/reasons.ts";
import { messageOf } from "../../shared/errors.ts";
import { plainText } from "../../shared/text.ts";
import { BusError, type HostBus, readProperty } from "./bus.ts";
import type { RebootAnswer } from "./host.ts";

const NAME = "org.freedesktop.login1";
const MANAGER = { destination: NAME, path: "/org/freedesktop/login1", interface: `${NAME}.Manager` };

type Inhibitor = [what: string, who: string, why: string, mode: string];

/** With `optional`, a machine that has no bus or no logind has no inhibitors either. */
export async function inhibitorObstacles(bus: HostBus, { optional }: { optional: boolean }): Promise<Blocker[]> {
  try {
    const [inhibitors] = await bus.call({ ...MANAGER, member: "ListInhibitors" });
    const obstacles = (inhibitors as Inhibitor[]).filter(blocksShutdown).map(obstacleOf);
    return [...new Map(obstacles.map((obstacle) => [obstacle.subject, obstacle])).values()];
  } catch (error) {
    if (optional && error instanceof BusError && error.isNobodyThere) return [];
    return [
      {
        ...because("LogindUnreachable"),
        subject: "logind",
        message: `Cannot ask logind whether anything inhibits a reboot (${messageOf(error)}).`,
        unblockedBy: "Check systemd-logind.service and --dbus-address, or use --reboot-method command.",
      },
    ];
  }
}

export async function isPreparingForShutdown(bus: HostBus): Promise<boolean | undefined> {
  try {
    return (await readProperty(bus, MANAGER, "PreparingForShutdown")) === true;
  } catch {
    return undefined;
  }
}

export async function rebootThroughLogind(bus: HostBus): Promise<RebootAnswer> {
  try {
    // The argument would allow a polkit prompt, which nobody is there to answer.
    await bus.call({ ...MANAGER, member: "Reboot", signature: "b", body: [false] });
    return { outcome: "Accepted" };
  } catch (error) {
    if (!(error instanceof BusError) || error.fate === "Unanswered") {
      return { outcome: "Unknown", error: `logind did not answer the reboot call (${messageOf(error)}).` };
    }
    if (error.errorName === `${NAME}.OperationInProgress`) return { outcome: "Accepted" };
    const fix = "The agent must run as uid 0 and reach the host's bus, and reboot.target must not be masked.";
    return { outcome: "Refused", error: `logind did not take the reboot call (${error.message}). ${fix}` };
  }
}

/** A delay lock, such as the kubelet's, only slows a shutdown that has begun. */
function blocksShutdown([what, , , mode]: Inhibitor): boolean {
  return what.split(":").includes("shutdown") && mode !== "delay";
}

function obstacleOf([, who, why]: Inhibitor): Blocker {
  const holder = plainText(who, 60);
  return {
    ...because("Inhibitor"),
    subject: `inhibitor/${holder}`,
    message: `"${holder}" holds a logind lock that blocks shutdown: ${plainText(why)}`,
    unblockedBy: "Let it finish, or stop it. `systemd-inhibit --list` on the node shows the process.",
  };
}
