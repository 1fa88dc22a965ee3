import { type AttributedKey, type Attribution, whoAndWhy } from "../../../shared/api/attribution.ts";
import { HOLD, MAINTENANCE, REBOOT_REQUESTED } from "../../../shared/api/names.ts";
import type { Pause } from "../../../shared/api/state.ts";
import { ensure } from "../../../shared/maps.ts";
import { listOf } from "../../../shared/text.ts";
import type { Snapshot } from "../fleet/snapshot.ts";

/** One thing that a person has done with `rota`. Events and notifications are made from these. */
export interface Steering extends Attribution {
  kind: "Paused" | "Halted" | "Held" | "RebootRequested" | "MaintenanceRequested" | "Override" | "Released";
  /** Completes "<nodes> ..." or, with no nodes, stands alone. */
  deed: string;
  nodes: string[];
  policy?: string;
}

const ON_NODES: Record<AttributedKey, Pick<Steering, "kind" | "deed">> = {
  [HOLD]: { kind: "Held", deed: "held" },
  [REBOOT_REQUESTED]: { kind: "RebootRequested", deed: "asked to reboot" },
  [MAINTENANCE]: { kind: "MaintenanceRequested", deed: "asked for maintenance" },
};
/** As long as the API server keeps an Event, so that a new leader does not tell old ones again. */
const RECENT = 3_600_000;
const MOST = 200;

/** What the cluster still shows of the last hour, oldest first. One command over many nodes is one entry. */
export function recentSteering({ state, slots, nodes }: Snapshot, now: number): Steering[] {
  const commands = new Map<string, Steering>();
  for (const { name, attributions } of nodes.values()) {
    for (const [key, who] of attributions ?? [])
      ensure(commands, `${key} ${who.at} ${who.by}`, () => ({ ...ON_NODES[key], ...who, nodes: [] })).nodes.push(name);
  }
  const all: Partial<Steering>[] = [
    ...commands.values(),
    ...state.pauses.flatMap((pause) => steeringOfPause(pause) ?? []),
    ...state.halts.map<Partial<Steering>>(({ version, by, reason, since: at }) => {
      return { kind: "Halted", deed: `Version ${version} was halted`, nodes: [], by, reason, at };
    }),
    ...state.overrides.map<Partial<Steering>>(({ nodes, ignore, until, by, reason, since: at }) => {
      return { kind: "Override", deed: `let off ${ignore.join(", ")} until ${until}`, nodes, by, reason, at };
    }),
    ...slots.flatMap<Partial<Steering>>(({ release }) =>
      release ? { ...release, kind: "Released", deed: "released from its turn", nodes: [release.node] } : [],
    ),
  ];
  return all
    .filter((each): each is Steering => typeof each.by === "string" && now - Date.parse(each.at ?? "") < RECENT)
    .sort((a, b) => Date.parse(a.at) - Date.parse(b.at))
    .slice(-MOST);
}

/** Undefined for a pause that names no author, which `rota pause` did not make. */
export function steeringOfPause({ policy, by, reason, since: at }: Pause): Steering | undefined {
  if (by === undefined) return undefined;
  const deed = `${policy ? `Policy ${policy}` : "Rota"} was paused`;
  return { kind: "Paused", deed, nodes: [], policy, by, reason, at };
}

export function describeSteering(steering: Steering, nodes: readonly string[] = steering.nodes): string {
  const subject = nodes.length === 0 ? "" : `${listOf(nodes.toSorted(), 5)} ${nodes.length === 1 ? "was" : "were"} `;
  return `${subject}${steering.deed}${whoAndWhy(steering)}.`;
}
