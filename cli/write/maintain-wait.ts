import { MAINTENANCE } from "../../shared/api/names.ts";
import type { NodeRebootStatus } from "../../shared/api/node-reboot.ts";
import { sentenceOf } from "../../shared/api/reasons.ts";
import { type Slot, slotOf } from "../../shared/api/slot.ts";
import { nodeRebootOf } from "../../shared/api/stored-status.ts";
import { switchedOn } from "../../shared/api/switches.ts";
import { safetyOf } from "../../shared/api/turn.ts";
import { UserError } from "../../shared/errors.ts";
import { Cache, named, whole } from "../../shared/kube/cache.ts";
import { conditionOf, type Node } from "../../shared/kube/objects.ts";
import { Leases, NodeReboots, Nodes } from "../../shared/kube/resources.ts";
import { plainText } from "../../shared/text.ts";
import { Alarm } from "../../shared/time/alarm.ts";
import { iso } from "../../shared/time/clock.ts";
import { formatDuration } from "../../shared/time/duration.ts";
import type { Session } from "../session.ts";

/** `Safe` to touch, or `Back` in service. */
type Goal = "Safe" | "Back";

export interface MaintenanceProgress {
  state: "Reached" | "Pending" | "Failed";
  text: string;
}

export function maintenanceProgressOf(
  goal: Goal,
  node: Node | undefined,
  status: NodeRebootStatus,
  slot?: Slot,
): MaintenanceProgress {
  if (!node) return { state: "Failed", text: "The Node has been deleted." };
  const { name, annotations } = node.metadata;
  const isAsked = switchedOn(annotations, MAINTENANCE) !== undefined;
  const { turn, waitReasons = [] } = status;
  if (isAsked !== (goal === "Safe"))
    return {
      state: "Failed",
      text: `Someone has ${isAsked ? "asked again for" : "ended"} the maintenance of ${name}.`,
    };
  // Until the slot shows it too, a machine that went down would count as stalled.
  const isSafe =
    node.spec?.unschedulable && [turn, slot?.turn].every((each) => each?.phase === "Maintenance" && !each.outcome);
  if (goal === "Safe" && turn && isSafe) return { state: "Reached", text: `${name} is ${safetyOf(turn)}.` };
  if (goal === "Back" && turn?.maintenance === undefined && status.need?.maintenance === undefined)
    return { state: "Reached", text: `${name} is out of maintenance.` };
  const stalled = conditionOf(status, "Stalled");
  if (turn && stalled?.status === "True") return { state: "Failed", text: `${name} has stalled. ${stalled.message}` };
  // The phase's own words say that it is safe, which is not so yet, or not any more.
  if (turn?.phase === "Maintenance") {
    const awaited = goal === "Safe" ? "its slot and its cordon" : "its agent. If the machine is off, turn it on";
    return { state: "Pending", text: `Maintenance. Waiting for ${awaited}.` };
  }
  if (turn) return { state: "Pending", text: `${turn.phase}. ${turn.abort?.message ?? turn.detail ?? ""}` };
  return { state: "Pending", text: `Waiting for its turn. ${waitReasons.map(sentenceOf).join(" ")}` };
}

/** Tells each step on stderr, which leaves stdout to `-o json`. */
export async function awaitMaintenance(session: Session, name: string, goal: Goal, timeout: number): Promise<void> {
  const { clock, namespace } = session;
  const deadline = clock.monotonic() + timeout;
  const [stop, alarm] = [new AbortController(), new Alarm(clock)];
  const wake = alarm.ring;
  const nodes = new Cache(session, { resource: Nodes, scope: named(name), project: whole, wake });
  const reboots = new Cache(session, { resource: NodeReboots, scope: named(name), project: nodeRebootOf, wake });
  const slots = new Cache(session, { resource: Leases, scope: { namespace }, project: slotOf, wake });
  const caches = [nodes, reboots, slots];
  const standing = (): MaintenanceProgress => {
    const slot = [...slots.items.values()].find(({ holder }) => holder === name);
    return maintenanceProgressOf(goal, nodes.items.get(name), reboots.items.get(name)?.status ?? {}, slot);
  };
  try {
    await Promise.all(caches.map((cache) => cache.start(stop.signal)));
    for (let told = ""; ; await alarm.wait(clock.now() + deadline - clock.monotonic(), stop.signal)) {
      // A person acts on the exit code, so no lagging watch may decide it.
      if (standing().state !== "Pending") await Promise.all(caches.map((cache) => cache.refresh()));
      const { state, text } = standing();
      if (state === "Failed") throw new UserError(text);
      if (text !== told) process.stderr.write(`${iso(clock.now()).slice(11, 19)}Z ${plainText(text, 600)}\n`);
      told = text;
      if (state === "Reached") return;
      if (clock.monotonic() >= deadline) {
        const still = goal === "Safe" ? `Do not touch ${name}. It is still asked for` : `${name} is not back yet`;
        throw new UserError(`${still} after ${formatDuration(timeout)}. See: rota why ${name}`);
      }
    }
  } finally {
    stop.abort();
  }
}
