import type { Node } from "../../../shared/kube/objects.ts";
import type { World } from "../model/world.ts";
import type { Report, Turns } from "./turns.ts";

const CORDON = "cordon";
/** The coordinator takes these off, after the agent has freed its slot. */
const SOFT_TAINT = /^taint rota\.dev\//;
/** It stays for as long as the refusal does. */
const STATUS_REFUSED = "annotation rota.dev/status-refused";
/** Rota clears hook answers, whoever gave them. */
const HOOK_ANSWER = /^annotation example\.com\//;

function marksOf(node: Node | undefined): Map<string, string> {
  const marks = new Map<string, string>();
  if (node?.spec?.unschedulable) marks.set(CORDON, "");
  for (const { key, effect } of node?.spec?.taints ?? []) marks.set(`taint ${key}`, effect);
  for (const [key, value] of Object.entries(node?.metadata.labels ?? {})) marks.set(`label ${key}`, value);
  for (const [key, value] of Object.entries(node?.metadata.annotations ?? {})) marks.set(`annotation ${key}`, value);
  return marks;
}

/**
 * G5, judged at every write to a Node and when an agent frees its slot. A mark belongs to whoever put it there.
 *
 * One thing is excused: a person takes Rota's mark off and puts the same one back before the agent has written to the
 * Node again, which leaves its fields as they were. Returns a function that lists the marks that are still Rota's.
 */
export function checkMarks({ store }: World, turns: Turns, report: Report): () => string[] {
  const ours = new Map<string, Set<string>>();
  const lifted = new Map<string, Set<string>>();
  store.onChange("nodes", ({ name, before, after, by }) => {
    if (!before || !after) {
      for (const marks of [ours, lifted]) marks.delete(name);
      return;
    }
    const [was, is] = [marksOf(before), marksOf(after)];
    const [own, gone] = [ours.get(name) ?? new Set<string>(), lifted.get(name) ?? new Set<string>()];
    for (const mark of new Set([...was.keys(), ...is.keys()])) {
      if (was.get(mark) === is.get(mark)) continue;
      if (by.role === "other") {
        if (own.delete(mark)) gone.add(mark);
        continue;
      }
      if (was.has(mark) && !own.has(mark) && !gone.has(mark) && !HOOK_ANSWER.test(mark))
        report("G5", `${by.name} removed or changed someone else's ${mark} on ${name}`);
      gone.delete(mark);
      if (is.has(mark)) own.add(mark);
      else own.delete(mark);
    }
    if (by.role === "agent") for (const mark of gone) if (!is.has(mark)) gone.delete(mark);
    ours.set(name, own);
    lifted.set(name, gone);
  });
  turns.listeners.lost.push(({ node, nodeUid }, by) => {
    const left = [...(ours.get(node) ?? [])].filter((mark) => !SOFT_TAINT.test(mark) && mark !== STATUS_REFUSED);
    if (by.role === "agent" && left.length > 0 && store.get("nodes", node)?.metadata.uid === nodeUid)
      report("G5", `${by.name} freed its slot and left: ${left.join(", ")}`);
  });
  return () => [...ours].flatMap(([node, marks]) => [...marks].map((mark) => `${node} has Rota's ${mark}`));
}
