import type { Cache } from "../../shared/kube/cache.ts";
import type { Node } from "../../shared/kube/objects.ts";
import type { Runtime } from "../../shared/runtime.ts";
import type { Host } from "../host/host.ts";

/** What the agent lends to a turn's sources and actions. */
export interface WatchContext extends Runtime {
  nodeName: string;
  host: Host;
  nodes: Cache<Node>;
  /** Has the agent decide again. */
  wake(): void;
  /** Aborts when the turn ends. */
  signal: AbortSignal;
}
