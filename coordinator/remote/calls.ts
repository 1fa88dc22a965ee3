import { once } from "node:events";
import type { Api } from "../../shared/kube/api.ts";
import { childOf } from "../../shared/time/alarm.ts";
import { formatDuration, SECOND } from "../../shared/time/duration.ts";

/** What gates and silences share in asking a server that a policy names. */

const DEADLINE = 10 * SECOND;

export interface CallDeps {
  api: Api;
  /** Rota's own, where the Secrets are. */
  namespace: string;
  signal: AbortSignal;
}

/** Comes with what would unblock it. Its words may be stored, so they hold no secret and nothing that varies. */
export class AdvisedError extends Error {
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

export async function withDeadline(deps: CallDeps, work: (deps: CallDeps) => Promise<void>): Promise<void> {
  const over = childOf(deps.signal);
  const timer = setTimeout(() => over.abort(), DEADLINE);
  try {
    over.signal.throwIfAborted();
    // Calls to the API server take no signal, so they are left behind rather than cancelled.
    await Promise.race([once(over.signal, "abort"), work({ ...deps, signal: over.signal })]);
    over.signal.throwIfAborted();
  } catch (error) {
    throw over.signal.aborted ? tooSlow() : error;
  } finally {
    clearTimeout(timer);
    over.abort();
  }
}

function tooSlow(): AdvisedError {
  return new AdvisedError(`it got no answer within ${formatDuration(DEADLINE)}.`, "Check the server that is asked.");
}
