import type { Gate } from "../../shared/api/policy-gates.ts";
import { ApiError } from "../../shared/kube/transport.ts";
import { plainText } from "../../shared/text.ts";
import { gateProblem } from "../planner/policy/gate-syntax.ts";
import { AdvisedError, type CallDeps, codeOf, withDeadline } from "../remote/calls.ts";
import { checkAlertmanager } from "./alertmanager.ts";
import { checkPrometheus } from "./prometheus.ts";
import { checkResource } from "./resource.ts";
import { GateShut } from "./shut.ts";

export type GateResult = { passed: true } | { passed: false; message: string; unblockedBy: string };

/** Never throws: whatever goes wrong keeps the gate shut, and says so. */
export async function checkGate(gate: Gate, deps: CallDeps): Promise<GateResult> {
  try {
    await withDeadline(deps, (bounded) => passOrThrow(gate, bounded));
    return { passed: true };
  } catch (error) {
    const { message, unblockedBy } = explain(error);
    return { passed: false, message: `Gate ${plainText(gate.name)} is shut: ${message}`, unblockedBy };
  }
}

async function passOrThrow(gate: Gate, deps: CallDeps): Promise<void> {
  const problem = gateProblem(gate, "gate");
  if (problem) throw new GateShut(problem, "Correct the gate in the policy.");
  if (gate.prometheus) await checkPrometheus(gate.prometheus, deps);
  if (gate.alertmanager) await checkAlertmanager(gate.alertmanager, deps);
  if (gate.resource) await checkResource(gate.resource, deps);
}

function explain(error: unknown): AdvisedError {
  if (error instanceof AdvisedError) return error;
  if (error instanceof ApiError && error.status.code === 403) {
    return new GateShut(plainText(error.message, 400), "Grant the coordinator's service account that right.");
  }
  const cause = error instanceof ApiError ? `the API server answered ${error.status.code}` : codeOf(error);
  return new GateShut(`it could not be checked (${cause}).`, "It is tried again. If this lasts, check the API server.");
}
