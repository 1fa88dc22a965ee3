import { withTurnResults } from "../../coordinator/planner/index.ts";
import { ClusterView } from "../../coordinator/view/index.ts";
import { STATE_CONFIG_MAP } from "../../shared/api/names.ts";
import {
  type Halt,
  type Override,
  type Pause,
  requireReadable,
  type State,
  updateState,
} from "../../shared/api/state.ts";
import { UserError } from "../../shared/errors.ts";
import { requireCrds } from "../../shared/kube/connect.ts";
import { RebootPolicies } from "../../shared/kube/resources.ts";
import { causeOfHalt, isHaltOf } from "../../shared/rules/stops.ts";
import { isSameName } from "../../shared/rules/version-order.ts";
import { listOf, plainText } from "../../shared/text.ts";
import { iso } from "../../shared/time/clock.ts";
import { NO_EXTRAS, readFleet } from "../read/cluster.ts";
import { requireInstallation, type Session } from "../session.ts";
import { nothingToDo, runChange, type WriteFlags } from "./change.ts";
import { whoAsks } from "./who.ts";

interface PolicyFlags extends WriteFlags {
  policy?: string;
}

export interface ResumeScope {
  policy?: string;
  osVersion?: string;
}

export function pause(named: string | undefined, flags: PolicyFlags & { reason?: string }): Promise<void> {
  const policy = onePolicy(named, flags);
  return runChange(flags, async (session) => {
    await requireInstallation(session);
    if (policy !== undefined) await requirePolicy(session, policy);
    const reason = flags.reason && plainText(flags.reason);
    return {
      steps: [`pause ${scopeOf({ policy })}${reason ? ` (${reason})` : ""}`],
      warnings: ["No turn will start. Turns that have not rebooted yet abort, and the others finish."],
      notes: [`To go on, run: ${resumeCommand({ policy })}`],
      apply: async () => addPause(session, { policy, reason, by: (await whoAsks(session, reason)).by }),
    };
  });
}

export async function addPause({ api, clock, namespace }: Session, wanted: Omit<Pause, "since">): Promise<void> {
  await updateState(api, namespace, (state) => withPause(state, wanted, clock.now()), reportDropped);
}

/** Pausing again keeps the first time, and the first reason unless there is a new one. A reason keeps its author. */
export function withPause(state: State, wanted: Omit<Pause, "since">, now: number): State {
  const earlier = state.pauses.find(({ policy }) => policy === wanted.policy);
  const { by, reason } = wanted.reason || !earlier?.reason ? wanted : earlier;
  const next = { ...wanted, by, reason, since: earlier?.since ?? iso(now) };
  return { ...state, pauses: [...state.pauses.filter((each) => each !== earlier), next] };
}

export function reportDropped(dropped: Override[]): void {
  const nodes = listOf(dropped.flatMap(({ nodes }) => nodes).map((node) => plainText(node)));
  process.stderr.write(`${STATE_CONFIG_MAP} was full, so the overrides that end soonest were cancelled: ${nodes}.\n`);
}

export function resume(named: string | undefined, flags: PolicyFlags & ResumeScope): Promise<void> {
  const scope = { policy: onePolicy(named, flags), osVersion: flags.osVersion };
  return runChange(flags, async (session) => {
    const { api, clock, namespace } = session;
    await Promise.all([requireInstallation(session), requireCrds(api)]);
    const view = new ClusterView(session);
    await readFleet(view);
    const snapshot = view.snapshot(NO_EXTRAS);
    requireReadable(snapshot.state);
    // A rollback that no coordinator has stored yet would halt again straight afterwards.
    const learn = (state: State): State => withTurnResults(state, snapshot, clock.now());
    const state = learn(snapshot.state);
    const lifted = liftedBy(scope, state);
    const notes = remaining(without(state, lifted));
    if (lifted.pauses.length + lifted.halts.length === 0) {
      if (scope.policy !== undefined) await requirePolicy(session, scope.policy);
      const isCovered = state.halts.some((halt) => isHaltOf(halt, undefined, scope.osVersion));
      if (scope.osVersion !== undefined)
        return nothingToDo(`Version ${scope.osVersion} is not halted${isCovered ? " by that name" : ""}.`, ...notes);
      const nothing = scope.policy ? `Policy ${scope.policy} has no pause or halt of its own.` : "Nothing is paused.";
      return nothingToDo(nothing, ...notes);
    }
    return {
      steps: [
        ...lifted.pauses.map(
          (each) =>
            `lift the pause of ${scopeOf(each)}${each.by ? `, made by ${each.by}` : ""}${each.reason ? ` (${each.reason})` : ""}`,
        ),
        ...lifted.halts.map(
          (halt) =>
            `lift the halt of ${scopeOf(halt)}, after ${halt.reason || !halt.node ? causeOfHalt(halt) : `${halt.node} rolled back`}`,
        ),
      ],
      notes,
      apply: async () => void (await updateState(api, namespace, (current) => without(learn(current), lifted))),
    };
  });
}

type Stops = Pick<State, "pauses" | "halts">;

/** A halt is lifted only by name, so that the end of a routine pause cannot let a bad update through. */
export function liftedBy({ policy, osVersion }: ResumeScope, { pauses, halts }: Stops): Stops {
  const isBare = policy === undefined && osVersion === undefined;
  const isNamed = (stop: Pause | Halt): boolean => policy !== undefined && stop.policy === policy;
  return {
    pauses: pauses.filter((pause) => isBare || isNamed(pause)),
    halts: halts.filter((halt) => (halt.version === undefined ? isNamed(halt) : isSameName(halt.version, osVersion))),
  };
}

/** Only what the person saw: a stop that came while they were reading stays. */
function without(state: State, lifted: Stops): State {
  const others = <T extends Pause | Halt>(all: T[], seen: T[]): T[] =>
    all.filter((stop) => !seen.some((each) => scopeOf(each) === scopeOf(stop)));
  return { ...state, pauses: others(state.pauses, lifted.pauses), halts: others(state.halts, lifted.halts) };
}

function remaining({ pauses, halts }: Stops): string[] {
  return [
    ...pauses.map((each) => `Still paused: ${scopeOf(each)}. To lift that, run: ${resumeCommand(each)}`),
    ...halts.map((halt) => `Still halted: ${scopeOf(halt)}. To lift that, run: ${resumeCommand(halt)}`),
  ];
}

export function scopeOf({ policy, os, version }: Partial<Halt>): string {
  if (version !== undefined) return `${os ?? "OS"} ${version}`;
  return policy === undefined ? "every policy" : `policy ${policy}`;
}

export function resumeCommand({ policy, version }: Partial<Halt>): string {
  return version === undefined ? `rota resume ${policy ?? ""}`.trim() : `rota resume --os-version ${version}`;
}

function onePolicy(named: string | undefined, { policy = named }: PolicyFlags): string | undefined {
  if (named === undefined || named === policy) return policy;
  throw new UserError(`Both ${named} and --policy ${policy} are given. Name one policy at a time.`);
}

async function requirePolicy({ api }: Session, name: string): Promise<void> {
  await requireCrds(api);
  const known = (await api.list(RebootPolicies)).map(({ metadata }) => metadata.name);
  if (known.includes(name)) return;
  throw new UserError(`There is no policy named "${name}". The cluster has: ${listOf(known, 10) || "none"}.`);
}
