import { once } from "node:events";
import type { Gate } from "../../shared/api/policy.ts";
import { ApiError } from "../../shared/kube/transport.ts";
import { plainText } from "../../shared/text.ts";
import { formatDuration, SECOND } from "../../shared/time/duration.ts";
import { gateProblem } from "../planner/gate-syntax.ts";
import { checkPrometheus } from "./prometheus.ts";
import { checkResource } from "./resource.ts";
import { codeOf, type GateDeps, GateShut } from "./verdict.ts";

const DEADLINE = 10 * SECOND;

export type GateResult = { passed: true } | { passed: false; message: string; unblockedBy: string };

/** Never throws: whatever goes wrong keeps the gate shut, and says so. */
export async function checkGate(gate: Gate, deps: GateDeps): Promise<GateResult> {
  const over = new AbortController();
  const end = (): void => over.abort();
  const timer = setTimeout(end, DEADLINE);
  deps.signal.addEventListener("abort", end);
  try {
    deps.signal.throwIfAborted();
    // Calls to the API server take no signal, so they are left behind rather than cancelled.
    await Promise.race([once(over.signal, "abort"), passOrThrow(gate, { ...deps, signal: over.signal })]);
    over.signal.throwIfAborted();
    return { passed: true };
  } catch (error) {
    const { message, unblockedBy } = over.signal.aborted ? tooSlow() : explain(error);
    return { passed: false, message: `Gate ${plainText(gate.name)} is shut: ${message}`, unblockedBy };
  } finally {
    clearTimeout(timer);
    deps.signal.removeEventListener("abort", end);
    end();
  }
}

async function passOrThrow(gate: Gate, deps: GateDeps): Promise<void> {
  const problem = gateProblem(gate, "gate");
  if (problem) throw new GateShut(problem, "Correct the gate in the policy.");
  if (gate.prometheus) await checkPrometheus(gate.prometheus, deps);
  if (gate.resource) await checkResource(gate.resource, deps);
}

function tooSlow(): GateShut {
  return new GateShut(`it got no answer within ${formatDuration(DEADLINE)}.`, "Check the server that the gate asks.");
}

function explain(error: unknown): GateShut {
  if (error instanceof GateShut) return error;
  if (error instanceof ApiError && error.status.code === 403) {
    return new GateShut(plainText(error.message, 400), "Grant the coordinator's service account that right.");
  }
  const cause = error instanceof ApiError ? `the API server answered ${error.status.code}` : codeOf(error);
  return new GateShut(`it could not be checked (${cause}).`, "It is tried again. If this lasts, check the API server.");
}
