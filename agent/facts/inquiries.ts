import { type Key, keyOf, type Labels, type OwnerReference, type PodSpec } from "../../shared/kube/objects.ts";
import type { PodHealth } from "./pod-health.ts";

/** What the soak does not watch, and looks up only while a pod is down or missing. */

export type Owner = Omit<OwnerReference, "controller"> & { namespace: string };

/** Whatever now has the owner's name. What the agent may not read is unset. */
export interface OwnerNow {
  isGone?: boolean;
  uid?: string;
  /** From its `scale`. */
  desired?: number;
  selector?: string;
  generation?: number;
  template?: string;
  podLabels?: Labels;
  firstOrdinal?: number;
  /** Why a Deployment or a ReplicaSet cannot create pods. */
  refusal?: string;
  /** Of a DaemonSet, what decides which nodes it belongs on. */
  placement?: PodSpec;
}

export interface NodeNow {
  /** Deleted or not Ready, and not because of a turn that is going well. */
  isLost: boolean;
  /** Ready, on the boot whose version its agent has reported, and in no turn that has touched its pods. */
  isSettled: boolean;
  os?: string;
  version?: string;
  /** A bare request says nothing of what it runs. */
  lacksUpdate: boolean;
  /** When it booted, if that was in a turn for an update. */
  updatedAt?: number;
}

interface Questions {
  Owner: Owner;
  Node: Key;
  /** The latest `FailedCreate` Event. */
  Refusal: Owner;
  /** A DaemonSet's pods of one revision. */
  Siblings: Owner & { template: string };
  /** Its selector, or null if there is no such Service. */
  Service: Key;
}

export interface Answers {
  Owner: OwnerNow;
  Node: NodeNow;
  Refusal: { message: string; at: number };
  Siblings: PodHealth[];
  Service: Labels | null;
}

export type Inquiry = { [K in keyof Questions]: { kind: K; about: Questions[K] } }[keyof Questions];
/** Undefined for what is not known. */
export type Ask = <K extends keyof Questions>(kind: K, about: Questions[K]) => Answers[K] | undefined;

export interface Answer {
  value?: Answers[keyof Answers];
  age: number;
}

export function inquiryKey({ kind, about }: Inquiry): string {
  return [kind, "uid" in about ? about.uid : keyOf(about), ...("template" in about ? [about.template] : [])].join(" ");
}

/** A controller's Event about a refusal is outdated once it has made a pod. */
export function refusalStands({ at }: Answers["Refusal"], pods: readonly PodHealth[]): boolean {
  return pods.every(({ createdAt }) => createdAt <= at);
}
