import type { Node } from "../../../shared/kube/objects.ts";
import { UNDRAINED } from "./apps.ts";
import { PERSON, type Store } from "./store.ts";
import { EPOCH } from "./timeline.ts";

/** Each is a policy too. `main` selects every node, and `edge` outranks it for nodes labelled so. */
export const POOLS = ["main", "edge"] as const;
export type Pool = (typeof POOLS)[number];
export type Hooks = "none" | "annotation" | "exec";

export const PHASE_LABEL = "rota.dev/phase";
export const HOOK_KEYS: Record<string, string | undefined> = {
  BeforeReboot: "example.com/before-reboot",
  AfterDrain: "example.com/after-drain",
  AfterReboot: "example.com/after-reboot",
};

export interface Rules {
  maxUnavailable: number | "50%" | "67%";
  byZone: boolean;
  /** The second at which the window closes. Another opens at `REOPENS_AT`. */
  closesAt?: number;
  overrun: "Abort" | "Finish";
  drain: "Fail" | "Continue" | "Skip";
  lostNode: "Stall" | "Release";
  /** In seconds. */
  soak: number;
  maxStalled: number;
  /** In seconds. */
  maxDelay?: number;
  noRoom?: "Abort";
  cordoned?: "Reboot";
  reaper?: "Relax" | "Delete";
}

export const PLAIN_RULES: Rules = {
  maxUnavailable: 1,
  byZone: false,
  overrun: "Abort",
  drain: "Fail",
  lostNode: "Stall",
  soak: 3,
  maxStalled: 0,
};

const REOPENS_AT = 60;
/** Of the hooks, the drain, the reboot and the soak. */
export const SHORTEST_TIMEOUT = 10_000;

export function maxDelayOf({ maxDelay = 7 * 86_400 }: Rules): number {
  return maxDelay * 1000;
}

export function poolOf(node: Node): Pool {
  return node.metadata.labels?.pool === "edge" ? "edge" : "main";
}

export function isWindowOpen({ closesAt }: Rules, wallTime: number): boolean {
  const second = (wallTime - EPOCH) / 1000;
  return closesAt === undefined || second < closesAt || second >= REOPENS_AT;
}

export function applyPolicy(store: Store, name: Pool, rules: Rules, hooks: Hooks): void {
  const hook = (phase: string) =>
    hooks === "none" ? [] : [{ [hooks]: hooks === "exec" ? "check" : HOOK_KEYS[phase], timeout: "10s" }];
  const windows = [
    { start: "11:00", duration: `${3600 + (rules.closesAt ?? 0)}s` },
    { start: "12:01", duration: "12h" },
  ];
  const spec = {
    ...(name === "edge" && { nodeSelector: { matchLabels: { pool: name } }, priority: 1 }),
    maxUnavailable: rules.maxUnavailable,
    maxStalled: rules.maxStalled,
    cordonedNodes: rules.cordoned,
    topologyKey: rules.byZone ? "zone" : null,
    windows: rules.closesAt === undefined ? [] : windows,
    windowOverrunPolicy: rules.overrun,
    hooks: { beforeReboot: hook("BeforeReboot"), afterDrain: hook("AfterDrain"), afterReboot: hook("AfterReboot") },
    drain: {
      mode: rules.drain === "Skip" ? "Skip" : "Evict",
      timeoutPolicy: rules.drain === "Continue" ? "Continue" : "Fail",
      timeout: `${SHORTEST_TIMEOUT}ms`,
      surge: { readyTimeout: "10s", noRoomTimeout: "4s", noRoomPolicy: rules.noRoom ?? null },
      skipPodSelector: { matchLabels: UNDRAINED },
      waitForJobs: "3s",
    },
    workloadRules: { maxDelay: `${maxDelayOf(rules)}ms` },
    pdbReaper: { mode: rules.reaper ?? "Report" },
    reboot: { timeout: "20s", lostNodePolicy: rules.lostNode },
    soak: { minDuration: `${rules.soak}s`, timeout: "15s" },
  };
  const { generation = 0 } = (
    store.get("rebootpolicies", name) ?? store.create("rebootpolicies", { metadata: { name } }, PERSON)
  ).metadata;
  store.patch("rebootpolicies", name, { metadata: { generation: generation + 1 }, spec }, PERSON);
}
