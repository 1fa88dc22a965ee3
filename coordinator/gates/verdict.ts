import type { Api } from "../../shared/kube/api.ts";

export interface GateDeps {
  api: Api;
  /** Rota's own, where the Secrets are. */
  namespace: string;
  signal: AbortSignal;
}

/**
 * Why a gate is shut. Every waiting node stores these words, so they hold no secret, and nothing that changes while the
 * cause stays the same: no times, counts or measured values.
 */
export class GateShut extends Error {
  readonly unblockedBy: string;

  constructor(message: string, unblockedBy: string) {
    super(message);
    this.unblockedBy = unblockedBy;
  }
}

/** The system's code for a failure, such as ECONNREFUSED. Its message may hold addresses and ports that vary. */
export function codeOf(error: unknown): string {
  const code = (error as { code?: unknown } | undefined)?.code;
  return typeof code === "string" ? code : "no usable answer";
}
