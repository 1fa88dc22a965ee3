import type { NodeRebootStatus, Turn } from "../../shared/api/node-reboot.ts";
import type { Blocker } from "../../shared/api/reasons.ts";
import type { Cache } from "../../shared/kube/cache.ts";
import type { Recorder } from "../../shared/kube/events.ts";
import type { Node, Pod } from "../../shared/kube/objects.ts";
import type { Runtime } from "../../shared/runtime.ts";
import type { Boot, Host } from "../host/host.ts";

/** What the agent lends to each of its turns. */
export interface AgentContext extends Runtime {
  nodeName: string;
  fluoCompat: boolean;
  host: Host;
  recorder: Recorder;
  nodes: Cache<Node>;
  /** Has the agent look at everything again. */
  wake(): void;
  /** Asks the sources and the machine afresh, for the checks that come just before harm is done. */
  reconsider(status: NodeRebootStatus): Promise<{ status: NodeRebootStatus; obstacles: Blocker[] }>;
}

/** What lasts as long as one turn does in one process. Nothing in it is needed to resume. */
export interface TurnContext extends AgentContext {
  /** Aborts when the turn ends. */
  signal: AbortSignal;
  /** The pods on this node. */
  pods: Cache<Pod>;
}

/** What one step of a turn starts from. */
export interface Moment {
  turn: Turn;
  status: NodeRebootStatus;
  node: Node;
  boot: Boot;
  now: number;
  /** Zincati is waiting for the answer to a `pre-reboot` call. */
  zincatiAsks: boolean;
}
