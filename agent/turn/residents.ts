import type { Resident } from "../../shared/api/soak-record.ts";
import type { Facts } from "../facts/facts.ts";
import { type PodHealth, podHealthsOf } from "../facts/pod-health.ts";
import type { TurnState } from "./state.ts";

/** Tells the coordinator when the node may attract pods again. Only the agent can tell this boot's Ready from the last's. */
export function withResidentsReady(turn: TurnState, facts: Facts): TurnState {
  if ((turn.phase !== "AfterUncordon" && turn.phase !== "Soaking") || !turn.wait || !facts.knowsPods) return turn;
  const { residents, incarnations } = turn.baseline;
  const up = podHealthsOf(facts.pods).filter(({ ready, incarnation }) => ready && !incarnations.includes(incarnation));
  const residentsReady = residents.every((resident) => up.some((pod) => isPodOf(resident, pod))) || undefined;
  return residentsReady === turn.residentsReady ? turn : { ...turn, residentsReady };
}

function isPodOf({ daemonSet, namespace, name }: Resident, pod: PodHealth): boolean {
  return daemonSet ? pod.owner?.uid === daemonSet.uid : pod.namespace === namespace && pod.name === name;
}
