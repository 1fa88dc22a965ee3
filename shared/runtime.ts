import type { Api } from "./kube/api.ts";
import type { Logger } from "./log.ts";
import type { Clock } from "./time/clock.ts";

/** The outside world, as every part of Rota receives it. */
export interface Runtime {
  api: Api;
  clock: Clock;
  log: Logger;
  /** Rota's own namespace. */
  namespace: string;
}
