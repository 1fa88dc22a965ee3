import { type KubeObject, keyOf } from "../../shared/kube/objects.ts";
import { listOf } from "../../shared/text.ts";
import { counted } from "../output.ts";
import type { Progress } from "./progress.ts";

/** One step of `rota cleanup`: its words for the person, and its writes. */
export interface Chore {
  step: string;
  plan(progress: Progress): () => Promise<void>;
}

export function choreFor<T extends KubeObject>(
  action: string,
  noun: string,
  objects: T[],
  work: (object: T) => Promise<unknown>,
): Chore[] {
  if (objects.length === 0) return [];
  const names = listOf(objects.map(({ metadata }) => keyOf(metadata)));
  const all = `${action} ${counted(objects.length, noun)}`;
  const nameOf = ({ metadata }: T): string => keyOf(metadata);
  return [{ step: `${all}: ${names}`, plan: (progress) => progress.plan(all, objects, nameOf, work) }];
}

export function singleChore(step: string, name: string, work: () => Promise<unknown>): Chore {
  return { step, plan: (progress) => progress.plan(step, [name], String, work) };
}
