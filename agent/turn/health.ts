import type { Evidence, Workload } from "../../shared/api/soak-record.ts";
import { isReady, keyOf, type Node } from "../../shared/kube/objects.ts";
import { plainText } from "../../shared/text.ts";
import type { PodHealth } from "../facts/pod-health.ts";
import { evidenceOf, isFailing, wasReadyWithoutRelease } from "./evidence.ts";
import { excuseForDown, excuseForMissing, hasChanged, refusalOf, whyEnded } from "./excuses.ts";
import { type Grounds, type Hearing, isHere, isUp, type Party, partiesOf, podTitle, stateOf } from "./hearing.ts";
import { type Place, placesOf } from "./successors.ts";

/** What "healthy" means after a turn: the node, the pods that stayed, and the successors of those that it displaced. */

/** The scheduler's longest back-off, and some slack. */
const SCHEDULING_TIME = 12_000;

export interface Trouble {
  message: string;
  workload?: Workload;
  /** The pod is missing, or has no node. */
  isUnplaced?: boolean;
  /** A pod is starting for reasons of its own. The soak cannot end meanwhile, but does not start again. */
  isChurn?: boolean;
}

export interface Verdict {
  troubles: Trouble[];
  excuses: (Grounds & { party: Party; pod: string })[];
  evidence: Evidence[];
  /** The pods that count, and are up. */
  standing: PodHealth[];
}

export function nodeTrouble(node: Node, bootId: string | undefined): string | undefined {
  if (node.status?.nodeInfo?.bootID !== bootId) return "The Node does not report the new boot id yet.";
  return isReady(node) ? undefined : "The Node is not Ready.";
}

export function verdictOf(hearing: Hearing): Verdict {
  const { turn, node } = hearing;
  const verdicts = partiesOf(hearing).map((party) => verdictOn(party, hearing));
  const evidence = verdicts.flatMap((verdict) => verdict.evidence);
  const ofNode = "newBootId" in turn ? nodeTrouble(node, turn.newBootId) : undefined;
  const advice = "Only a pod of it that gets Ready on the release clears this.";
  return {
    troubles: [
      ...(ofNode ? [{ message: ofNode }] : []),
      ...evidence.map(({ message }) => ({ message: `${message} ${advice}` })),
      ...verdicts.flatMap(({ troubles }) => troubles),
    ],
    excuses: verdicts.flatMap(({ excuses }) => excuses),
    evidence,
    standing: verdicts.flatMap(({ standing }) => standing),
  };
}

/** Only the evidence, for the phases that do not wait for pods. It asks nothing unless a pod fails. */
export function evidenceIn(hearing: Hearing): Evidence[] {
  return partiesOf(hearing).flatMap((party) => evidenceOf(party, watchedOf(castOf(party, hearing)), hearing) ?? []);
}

/** The longest `rota.dev/min-soak` of a workload that still exists. */
export function minSoakOf(hearing: Hearing): number {
  const { minSoak = 0, podMinSoak = minSoak } = hearing.turn.baseline ?? {};
  const asking = partiesOf(hearing).filter(({ was }) => (was.minSoak ?? 0) > podMinSoak);
  const alive = asking.filter((party) => party.pods.length > 0 || !whyEnded(party, hearing));
  return Math.max(podMinSoak, ...alive.map(({ was }) => was.minSoak ?? 0));
}

/** Whether the drain has taken this pod from the node. */
export function isEvicted(key: string, { turn, ownPods }: Pick<Hearing, "turn" | "ownPods">): boolean {
  const targets = ("drain" in turn && turn.drain?.targets) || [];
  return targets.some(({ name, uid }) => name === key && !ownPods.some((pod) => pod.uid === uid));
}

interface Cast {
  places: Place[];
  /** New pods that came to this node after the reboot, or still may. */
  newcomers: PodHealth[];
}

/** An abort answers only for what its drain took. */
function castOf(party: Party, hearing: Hearing): Cast {
  const { workload, pods, title } = party;
  const { turn } = hearing;
  const hasRebooted = "newBootId" in turn;
  if (!workload) {
    const pod = pods.find((each) => isUp(each, hearing)) ?? pods[0];
    const isDropped = turn.excused?.some((excuse) => excuse.workload === title && excuse.reason === "NotWanted");

    return {
      places: hasRebooted && (pod || !isDropped) ? [{ name: party.residentPod ?? "", pod }] : [],
      newcomers: [],
    };
  }
  const { places, others } = placesOf(party, workload, hearing);
  if (hasRebooted) return { places, newcomers: others.filter((pod) => isHere(pod, hearing) || !pod.node) };
  const isOwed = ({ name }: Place): boolean =>
    turn.phase !== "Aborting" || isEvicted(keyOf({ ...workload, name }), hearing);
  return { places: places.filter(isOwed), newcomers: [] };
}

function watchedOf({ places, newcomers }: Cast): PodHealth[] {
  return [...places.flatMap(({ pod }) => pod ?? []), ...newcomers];
}

function verdictOn(party: Party, hearing: Hearing): Verdict {
  const cast = castOf(party, hearing);
  const evidence = evidenceOf(party, watchedOf(cast), hearing);
  const verdict: Verdict = { troubles: [], excuses: [], evidence: evidence ? [evidence] : [], standing: [] };
  const missing = cast.places.filter(({ pod }) => !pod);
  for (const place of cast.places) {
    const { name, pod } = place;
    if (pod && isUp(pod, hearing)) verdict.standing.push(pod);
    // Rota's own cordon is gone by now, so a pod with nowhere to go is kept out by someone else's.
    else if (!evidence && !(pod && !pod.node && hearing.node.spec?.unschedulable)) {
      const grounds = pod
        ? excuseForDown(pod, party, hearing)
        : excuseForMissing(name, missing.indexOf(place), party, hearing);
      if (grounds) verdict.excuses.push({ ...grounds, party, pod: name });
      else verdict.troubles.push(troubleWith(place, party, hearing));
    }
  }
  for (const pod of evidence ? [] : cast.newcomers.filter((each) => isWorthWaitingFor(each, party, hearing)))
    verdict.troubles.push({ message: `${podTitle(party, pod.name)} ${stateOf(pod, hearing)}.`, isChurn: true });
  return verdict;
}

/** It may yet turn out to be evidence. One with no node may be another turn's successor, which the uncordon lets in. */
function isWorthWaitingFor(pod: PodHealth, party: Party, hearing: Hearing): boolean {
  if (isUp(pod, hearing) || isFailing(pod, party, hearing)) return false;
  const mayCome = !hearing.node.spec?.unschedulable && hearing.elapsed < SCHEDULING_TIME;
  return (pod.node !== "" || mayCome) && wasReadyWithoutRelease(pod.template, party, hearing);
}

function troubleWith({ name, pod }: Place, party: Party, hearing: Hearing): Trouble {
  const { workload } = party;
  const isChurn = !(pod && isFailing(pod, party, hearing)) && hasChanged(party, hearing);
  if (pod) {
    const message = `${podTitle(party, pod.name)} ${stateOf(pod, hearing)}.`;
    return { message, workload, isUnplaced: !pod.node, isChurn };
  }
  const refusal = refusalOf(party, hearing);
  const cause = refusal ? `: ${plainText(refusal, 400).replace(/\.$/, "")}` : "";
  return { message: `${podTitle(party, name)} has not been replaced${cause}.`, workload, isUnplaced: true, isChurn };
}
