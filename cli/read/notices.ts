import { STATE_FIX, type State } from "../../shared/api/state.ts";
import { haltBlocker, pauseBlockers } from "../../shared/rules/stops.ts";

/** Something that an operator should know before all else. */
export interface Advisory {
  message: string;
  unblockedBy: string;
  since?: string;
}

export function noLeaderNotice(namespace: string): Advisory {
  return {
    message: `No coordinator is leading in the namespace ${namespace}, so no turn will start.`,
    unblockedBy: `If that is Rota's namespace (see -n), run: kubectl describe -n ${namespace} deployment/rota-coordinator`,
  };
}

export function agentAdvice(namespace: string): string {
  return `Look at the agents' pods: kubectl get pods -n ${namespace} -o wide`;
}

export function stopNotices(state: State): Advisory[] {
  if (state.problem) return [{ message: state.problem, unblockedBy: STATE_FIX }];
  const pauses = state.pauses.flatMap((pause) =>
    pauseBlockers({ ...state, pauses: [pause] }, pause.policy ?? "").map((blocker) => ({
      ...blocker,
      since: pause.since,
    })),
  );
  return [...state.halts.map((halt) => ({ ...haltBlocker(halt), since: halt.since })), ...pauses];
}
