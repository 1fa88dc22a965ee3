import { describe, expect, test } from "vitest";
import { taintPatch } from "../../coordinator/planner/grant/taints.ts";
import { PENDING_TAINT, UNPROVEN_TAINTS } from "../../shared/api/names.ts";
import { change, FAILING, free, HEALTHY, onTrial } from "./canary-fixtures.ts";

describe("a node that may be broken", () => {
  test("is shunned from its cordon until its own pods are Ready, and while it is stalled", () => {
    const world = onTrial();
    const steps = [
      () => {},
      () => world.enter("a", "Draining"),
      () => world.boot("a"),
      () => change(world, "a", { ...FAILING, well: true }),
      () => change(world, "a", { stalled: true }),
      () => change(world, "a", { ...HEALTHY, stalled: undefined }),
      () => change(world, "a", { ...FAILING, well: undefined }),
      () => free(world, "a"),
    ];
    const shunned = steps.map((step) => {
      step();
      return world.plan().shunned.size;
    });
    expect(shunned).toEqual([0, 1, 1, 0, 1, 0, 1, 0]);
  });

  test("gets no taint under taintPolicy: Never", () => {
    const world = onTrial({ taintPolicy: "Never" });
    world.boot("a");
    expect(world.plan().shunned.size).toBe(0);
  });

  test("swaps Rota's taints in one write, and leaves everyone else's (G5)", () => {
    const soft = (key: string) => ({ key, effect: "PreferNoSchedule" });
    const theirs = [soft("theirs"), { key: PENDING_TAINT, effect: "NoSchedule" }];
    const shunned = [...theirs, ...UNPROVEN_TAINTS.map(soft)];
    expect(taintPatch([soft(PENDING_TAINT), ...theirs], true, true)).toEqual({ spec: { taints: shunned } });
    expect(taintPatch(shunned, false, true)).toBeUndefined();
    expect(taintPatch(shunned, false)).toEqual({ spec: { taints: theirs } });
  });
});
