import type { Pod } from "../../../shared/kube/objects.ts";
import { type App, isTied, paceOf } from "../model/apps.ts";
import type { Machine } from "../model/machine.ts";
import { appOf, isAvailable, isDetached } from "../model/pods.ts";
import { maxDelayOf } from "../model/policies.ts";
import type { World } from "../model/world.ts";
import { Census, type Standing, type Stint } from "./census.ts";
import { Hindrances } from "./hindrances.ts";
import type { Report, Turn, Turns } from "./turns.ts";

/** How old the reads may be on which a sound agent acts. */
const FRESH = 1_000;
/** Kubernetes keeps whole seconds. */
const ROUNDING = 1_000;

/** Pods of one app that serve, and that Rota is about to take. */
interface Taking {
  name: string;
  app: App;
  turn: Turn;
  victims: Stint[];
  how: "evicted" | "went down with";
  /** What happened after this, the agent could not know. */
  horizon: number;
  /** The time by the clock that is furthest ahead. */
  wall: number;
}

/**
 * G8 and G9, judged at every eviction and reboot call, and when a maintenance begins. It counts the pods that serve.
 *
 * Nobody can lock a pod, so one that failed by itself in the last second still counts, and one that became Ready in it
 * may be taken. For a troubled agent, that second is its whole phase. What any turn has taken never counts.
 */
export function checkFloors(world: World, turns: Turns, report: Report): void {
  const { server, timeline, workloads, machines } = world;
  const census = new Census(world, turns);
  const hindrances = new Hindrances(world, turns);
  const enteredAt = new WeakMap<Turn, number>();

  const judge = (turn: Turn, name: string, how: Taking["how"], isTaken: (pod: Pod) => boolean) => {
    const app = workloads.apps.get(name) as App;
    const isSound = machines.get(turn.node)?.agent?.isSound && server.hasBeenOpen;
    const horizon = isSound ? timeline.now - FRESH : (enteredAt.get(turn) ?? 0) - FRESH;
    const victims = census
      .serving(name)
      .filter(
        ({ pod }) => isTaken(pod) && isAvailable(pod, app.minReadySeconds, timeline.wall - (timeline.now - horizon)),
      );
    if (!victims.some(({ from }) => from === 0 || from < horizon)) return;
    const taking = { name, app, turn, victims, how, horizon, wall: timeline.wall + world.furthestAhead };
    const [guarantee, why] = objection(taking) ?? [];
    if (guarantee) report(guarantee, `${turn.node} ${how} ${victims.map(({ pod }) => pod.metadata.name)}, ${why}`);
  };

  const objection = (taking: Taking): [string, string] | undefined => {
    const { name, app, turn, victims, how, horizon } = taking;
    const standings = census.standingsSince(name, horizon);
    const dead = census.deadSince(name, taking.wall - maxDelayOf(turn.rules) + ROUNDING);
    const left = leftAfter(taking);
    const isSurged = how === "evicted" && victims.every(({ pod }) => isDetached(pod));
    // A pod whose replacement has come is not gone, and a surge need not mend what was short already.
    const lowest = Math.min(...census.standingsSince(name, (enteredAt.get(turn) ?? 0) - FRESH).map((it) => it.serving));
    // After a scale-down, a PDB may want more pods than the app does. Undoing the surge would remove this one too.
    if (isSurged && left >= Math.min(lowest, ...standings.map(({ wanted }) => wanted))) return undefined;

    const floor = Math.min(...standings.map((standing) => floorOf(app, standing, dead)));
    if (left < floor && !hasNoBetterWay(taking, standings, dead))
      return ["G8", `which left ${left} where the floor is ${floor}`];
    if (how !== "evicted") return undefined;
    const obstacle = isSurged ? undefined : whyNotMadeAgain(taking);
    if (obstacle) return ["G8", `which could not be made again: ${obstacle}`];
    const strength = Math.min(...standings.map((standing) => strengthOf(app, standing, dead)));
    return left < strength && hindrances.couldSurge(name, turn)
      ? ["G9", `which left ${left} where its rolling update keeps ${strength}`]
      : undefined;
  };

  const leftAfter = ({ name, app, turn, victims, horizon, wall }: Taking): number => {
    const counted = census
      .servedSince(name, horizon)
      .filter(
        (stint) => !stint.takenBy && !victims.includes(stint) && isAvailable(stint.pod, app.minReadySeconds, wall),
      );
    if (app.kind !== "StatefulSet") return counted.length;
    // Ready is not caught up. A turn moves its members one by one, so it answers for one, which another may have moved too.
    const names = counted.map(({ pod }) => pod.metadata.name);
    const moved = [...turns.held.values()]
      .filter((other) => other !== turn && isUnsoaked(other))
      .map((other) =>
        census
          .takenBy(name, other)
          .map(({ pod }) => pod.metadata.name)
          .filter((it) => names.includes(it)),
      )
      .filter((members) => members.length > 0);
    return counted.length - Math.min(moved.length, new Set(moved.flat()).size);
  };

  const isUnsoaked = ({ id, node, isMaintenance }: Turn): boolean => {
    const { turn } = world.statusOf(node);
    return !isMaintenance && turn?.id === id && !turn.soaked && !turn.outcome && !turn.abort;
  };

  /** The closed list of the cases that lift a floor, once the rest of the workload is Ready. */
  const hasNoBetterWay = (taking: Taking, standings: Standing[], dead: number): boolean => {
    const { name, app, turn, how } = taking;
    const wanted = Math.min(...standings.map((standing) => standing.wanted));
    const isNeverSurged = app.kind !== "Deployment" || app.solo !== undefined;
    // What `Continue` would take down with the node at its timeout, it may as well evict then.
    // Until then it tries all of them against a closed PDB, which a person may delete at that very moment.
    const hasJustLostPdb = standings[0]?.guarded !== undefined && standings.at(-1)?.guarded === undefined;
    const isUndrained =
      how === "evicted"
        ? hindrances.hasTimedOut(name, turn) || (turn.rules.drain === "Continue" && hasJustLostPdb)
        : app.undrained || turn.rules.drain !== "Fail";
    if (!(isTied(app) || hindrances.wasAlone(turn) || (wanted === 1 && isNeverSurged) || isUndrained)) return false;
    const elsewhere = leftAfter({ ...taking, victims: census.servedSince(name, 0).filter(isOn(turn)) });
    const own = hindrances.wasAlone(turn) || app.placement === "pinned" ? wanted : hindrances.hosted(name, turn);
    return elsewhere >= wanted - own - dead;
  };

  const whyNotMadeAgain = ({ name, app, turn, victims, horizon }: Taking): string | undefined => {
    if (hindrances.isKnownToBeRefused(name, turn, horizon)) return "its new pods are refused";
    const up = [...census.servedSince(name, horizon), ...census.takenBy(name, turn)].map(
      ({ pod }) => pod.metadata.name,
    );
    const ordinal = app.ordered ? Number(victims[0]?.pod.metadata.name.split("-")[1]) : 0;
    const down = Array.from({ length: ordinal }, (_, lower) => `${name}-${lower}`).find((it) => !up.includes(it));
    return down && `${down} is down`;
  };

  const goesDown = (turn: Turn) => {
    for (const name of workloads.apps.keys())
      judge(turn, name, "went down with", (pod) => pod.spec.nodeName === turn.node);
    census.doom(turn, (machines.get(turn.node) as Machine).boot);
  };
  turns.listeners.entered.push((turn) => {
    if (turn.recorded === "Maintenance") goesDown(turn);
    else enteredAt.set(turn, timeline.now);
  });
  for (const machine of machines.values()) {
    machine.on("called", (_, outcome) => {
      const turn = turns.latest.get(machine.name);
      if (turn && outcome !== "Refused") goesDown(turn);
    });
  }
  server.on("evicted", (evicted, { isLate }) => {
    const [turn, name] = [turns.latest.get(evicted.spec.nodeName ?? ""), appOf(evicted)];
    const isIt = (pod: Pod) => pod.metadata.uid === evicted.metadata.uid;
    const stint = census.serving(name).find(({ pod }) => isIt(pod));
    if (!turn || !stint || isLate) return;
    judge(turn, name, "evicted", isIt);
    census.evict(stint, turn);
  });
}

function isOn({ node }: Turn): (stint: Stint) => boolean {
  return ({ pod }) => pod.spec.nodeName === node;
}

/** A dead pod is no longer wanted, as long as a set keeps a majority, and any other workload one pod. */
function floorOf(app: App, { wanted, guarded }: Standing, dead: number): number {
  if (wanted === 0) return 0;
  if (guarded !== undefined) return Math.max(guarded, app.kind === "Deployment" ? 1 : 0);
  const short = Math.max(1, (app.kind === "Deployment" ? paceOf(app) : app).maxUnavailable ?? 0);
  const least = app.kind === "StatefulSet" ? Math.min(wanted - short, Math.floor(wanted / 2) + 1) : 1;
  return Math.max(1, least, wanted - dead - short);
}

/** What its own rolling update would keep. A PDB sets the limit instead. */
function strengthOf(app: App, { wanted, guarded }: Standing, dead: number): number {
  return app.kind === "Deployment" && guarded === undefined ? wanted - dead - paceOf(app).maxUnavailable : 0;
}
