import type { Pod } from "../../../shared/kube/objects.ts";
import { appOf, DETACHED, isOwned, podsOf, serves } from "../model/pods.ts";
import { NO_ROOM_TIMEOUT } from "../model/policies.ts";
import type { World } from "../model/world.ts";
import type { Report, Turn, Turns } from "./turns.ts";

/** What one drain could count on, of one Deployment. */
interface Strength {
  /** The pods that have served at some time since the drain began, but for those that Rota took while they did. */
  served: Set<string>;
  /** The fewest that have had to stay, and that served when a pod was detached. */
  floor: number;
  /** How many Rota has taken since the drain began that nothing has replaced yet. */
  taken: number;
  /** When a replacement was last without a node that the scheduler could give it. */
  crowdedAt?: number;
}

/**
 * G9, judged when Rota evicts a Ready pod of a Deployment, and G5 for the pods that it detaches.
 *
 * Nobody can lock a pod, so one that fails by itself after the drain began still counts. No replacement could have
 * come first in a cluster of one node, after `noRoomTimeout` without room, or under `timeoutPolicy: Continue` once the
 * time is up. Returns a function that lists what is still out of place.
 */
export function checkSurges(world: World, turns: Turns, report: Report): () => string[] {
  const { store, server, timeline, workloads } = world;
  const apps = [...workloads.apps].flatMap(([app, { kind }]) => (kind === "Deployment" ? app : []));
  const drains = new Map<string, { turn: Turn; since: number; wasAlone: boolean; apps: Map<string, Strength> }>();
  const servingOf = (app: string) => podsOf(store, app).flatMap((pod) => (serves(pod) ? pod.metadata.name : []));
  const floorOf = (app: string) =>
    store.get("poddisruptionbudgets", app)
      ? 1
      : Math.max(1, workloads.replicasOf(app) - (workloads.apps.get(app)?.maxUnavailable ?? 0));
  const strengthsOf = (app: string) => [...drains.values()].flatMap((drain) => drain.apps.get(app) ?? []);
  const isAlone = () => store.all("nodes").length <= 1;

  turns.listeners.entered.push((turn) => {
    if (turn.recorded !== "Draining" || drains.get(turn.node)?.turn === turn) return;
    const strengths = apps.map(
      (app) => [app, { served: new Set(servingOf(app)), floor: floorOf(app), taken: 0 }] as const,
    );
    drains.set(turn.node, { turn, since: timeline.now, wasAlone: isAlone(), apps: new Map(strengths) });
  });
  store.onChange("nodes", () => {
    for (const drain of drains.values()) drain.wasAlone ||= isAlone();
  });
  store.onChange("replicasets", () => {
    for (const app of apps) for (const each of strengthsOf(app)) each.floor = Math.min(each.floor, floorOf(app));
  });
  store.onChange("pods", ({ name, before, after }) => {
    const app = appOf((after ?? before) as Pod);
    for (const strength of strengthsOf(app)) {
      if (serves(after) && !serves(before)) strength.taken = Math.max(0, strength.taken - 1);
      if (serves(after)) strength.served.add(name);
      if ([before, after].some((pod) => pod?.status?.conditions?.[0]?.reason === "Unschedulable"))
        strength.crowdedAt = timeline.now;
      // A surge keeps what served before it. It need not mend a Deployment that was short already.
      if (isDetached(after) || !serves(after))
        strength.floor = Math.min(strength.floor, Math.max(1, servingOf(app).length + strength.taken));
    }
  });

  server.on("evicted", (pod, by) => {
    const { name } = pod.metadata;
    const [app, drain] = [appOf(pod), drains.get(pod.spec.nodeName ?? "")];
    const strength = drain?.apps.get(app);
    if (!serves(pod) || !drain || !strength) return;
    for (const each of strengthsOf(app)) {
      each.served.delete(name);
      if (!isDetached(pod)) each.taken++;
    }
    const hasWaited = timeline.now - drain.since >= NO_ROOM_TIMEOUT - 1_500;
    const hadNoWay = drain.wasAlone || (hasWaited && (strength.crowdedAt || drain.turn.rules.drain === "Continue"));
    if (strength.served.size < strength.floor && !hadNoWay && !by.isLate)
      report("G9", `${by.name} evicted ${name}, which left ${strength.served.size} where ${strength.floor} must stay`);
  });

  // The coordinator gives back what an agent could not.
  turns.listeners.lost.push(({ node }, by) => {
    const left = store.all("pods").find((it) => it.spec.nodeName === node && isDetached(it) && serves(it));
    if (left && by.role === "agent" && server.hasBeenOpen && world.machines.get(node)?.agent?.isSound)
      report("G5", `${by.name} freed its slot and left ${left.metadata.name} detached`);
  });

  return () =>
    apps.flatMap((app) => {
      const pods = podsOf(store, app);
      const strays = pods.filter((pod) => isDetached(pod) || !isOwned(pod));
      if (strays.length > 0) return strays.map(({ metadata }) => `${metadata.name} is detached`);
      return pods.length === workloads.replicasOf(app) ? [] : `${app} has ${pods.length} pods`;
    });
}

function isDetached(pod: Pod | undefined): boolean {
  return pod?.metadata.annotations?.[DETACHED] !== undefined;
}
