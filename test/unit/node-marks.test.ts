import { describe, expect, test } from "vitest";
import { fluoPatch, isFluoRequested } from "../../agent/facts/fluo.ts";
import type { Boot } from "../../agent/host/host.ts";
import { marksFor } from "../../agent/turn/marks.ts";
import {
  AUTOSCALER_KEEP,
  EXCLUDE_FROM_LOAD_BALANCERS,
  FLUO_PREFIX,
  MEDIK8S_EXCLUDE,
  PHASE,
} from "../../shared/api/names.ts";
import type { NodeRebootStatus, Turn } from "../../shared/api/node-reboot.ts";
import type { Labels, Node } from "../../shared/kube/objects.ts";
import { fluoRemovalPatch } from "../../shared/marks/fluo.ts";
import { allowRemediationPatch, marksPatch } from "../../shared/marks/node.ts";
import { iso } from "../../shared/time/clock.ts";
import { NOW, node, patched, turnIn } from "./drain-fixtures.ts";

const HOOK = "example.com/ready";
const SPEC = { hooks: { beforeReboot: [{ annotation: HOOK }] }, drain: { excludeFromLoadBalancers: true } };
const BLANK = node({ labels: {}, annotations: {} });

const annotated = (start: Node, annotations: Labels) => patched(start, { metadata: { annotations } });

describe("marks", () => {
  const through = (start: Node, ...phases: (Turn["phase"] | undefined)[]) =>
    phases.reduce(
      (each, phase) => patched(each, marksPatch(each, phase && marksFor(turnIn(phase, SPEC), true))),
      start,
    );

  test("a drain marks the node once, and the end of the turn takes it all off (G5)", () => {
    const draining = through(BLANK, "BeforeReboot", "Draining");
    expect(draining.spec).toEqual({ unschedulable: true });
    expect(draining.metadata.labels).toEqual({
      [PHASE]: "Draining",
      [EXCLUDE_FROM_LOAD_BALANCERS]: "true",
      [MEDIK8S_EXCLUDE]: "true",
    });
    expect(marksPatch(draining, marksFor(turnIn("Draining", SPEC), true))).toBeUndefined();
    expect(through(draining, undefined)).toEqual(BLANK);
  });

  test("what someone else set before the turn, or changed during it, stays (G5)", () => {
    const theirs = node({ labels: {}, annotations: { [AUTOSCALER_KEEP]: "true" } }, { unschedulable: true });
    expect(through(theirs, "Draining", "Soaking", undefined)).toEqual(theirs);
    const changed = annotated(through(BLANK, "Draining"), { [AUTOSCALER_KEEP]: "false" });
    expect(through(changed, "Rebooting", undefined).metadata.annotations).toEqual({ [AUTOSCALER_KEEP]: "false" });
  });

  test("medik8s is held off only while the turn moves", () => {
    const soaking = turnIn("Soaking", SPEC);
    const stalled = { ...soaking, wait: { waitingFor: "Node", detail: "", stalled: true } } as const;
    const all = [soaking, stalled, turnIn("Aborting", SPEC)].map((turn) => marksFor(turn, false));
    const values = [...all, marksFor(soaking, false, true)].map(({ labels }) => labels[MEDIK8S_EXCLUDE]);
    expect(values).toEqual(["true", undefined, undefined, undefined]);
  });

  test("the coordinator lifts that label only if it is Rota's, and one that is set after that stays (G5)", () => {
    const labels = { [MEDIK8S_EXCLUDE]: "true" };
    const rebooting = through(BLANK, "Rebooting");
    const lifted = patched(rebooting, allowRemediationPatch(rebooting));
    expect(lifted.metadata.labels?.[MEDIK8S_EXCLUDE]).toBeUndefined();
    expect(through(lifted, undefined)).toEqual(BLANK);
    const theirs = patched(lifted, { metadata: { labels } });
    expect(allowRemediationPatch(theirs)).toBeUndefined();
    expect(through(theirs, "Soaking", undefined).metadata.labels).toEqual(labels);
  });

  test("the write that sets FLUO's label clears the answers, and so does the one that removes it", () => {
    const asking = through(annotated(BLANK, { [HOOK]: "true" }), "BeforeReboot");
    expect(asking.metadata.labels?.[`${FLUO_PREFIX}before-reboot`]).toBe("true");
    expect(asking.metadata.annotations?.[HOOK]).toBeUndefined();
    const answered = annotated(asking, { [HOOK]: "true" });
    expect(through(answered, "BeforeReboot")).toEqual(answered);
    const { labels, annotations } = through(answered, "Draining").metadata;
    expect([labels?.[`${FLUO_PREFIX}before-reboot`], annotations?.[HOOK]]).toEqual([undefined, undefined]);
  });
});

describe("FLUO's keys", () => {
  const boot: Boot = { id: "boot-1", bootedAt: NOW, os: "flatcar", version: "4081.2.0", group: "stable" };
  const nextBoot = { ...boot, id: "boot-2" };
  const staged: NodeRebootStatus = { need: { since: iso(NOW), sources: ["update-engine"], targetVersion: "4230.2.0" } };
  const kept = (start: Node, status: NodeRebootStatus, on = boot) => patched(start, fluoPatch(start, status, on, []));
  const values = ({ metadata }: Node, ...keys: string[]) =>
    keys.map((key) => metadata.annotations?.[FLUO_PREFIX + key]);

  test.for<[Turn["phase"], string, string]>([
    ["BeforeReboot", "false", "false"],
    ["Draining", "true", "true"],
    ["AfterReboot", "true", "false"],
    ["Soaking", "false", "false"],
    ["Aborting", "false", "false"],
  ])("in %s, reboot-ok is %s and reboot-in-progress is %s", ([phase, ...expected]) => {
    const draining = kept(BLANK, { ...staged, turn: turnIn("Draining") });
    const next = kept(draining, { ...staged, turn: turnIn(phase) });
    expect(values(next, "reboot-ok", "reboot-in-progress")).toEqual(expected);
  });

  test("a person's reboot-needed asks for one reboot, and Rota's own asks for none (G2)", () => {
    const asked = annotated(kept(BLANK, {}), { [`${FLUO_PREFIX}reboot-needed`]: "true" });
    expect(isFluoRequested(kept(asked, {}), boot)).toBe(true);
    expect(isFluoRequested(asked, nextBoot)).toBe(false);
    expect(values(kept(asked, {}, nextBoot), "reboot-needed")).toEqual(["false"]);
    expect(values(kept(BLANK, staged), "reboot-needed", "new-version")).toEqual(["true", "4230.2.0"]);
    expect(isFluoRequested(kept(BLANK, staged), boot)).toBe(false);
  });

  test("a turn that FLUO itself is running keeps the keys that are its lock (G5)", () => {
    const lock = { [`${FLUO_PREFIX}reboot-ok`]: "true", [`${FLUO_PREFIX}reboot-in-progress`]: "true" };
    const during = kept(annotated(kept(BLANK, staged), lock), staged);
    expect(values(during, "reboot-ok", "reboot-in-progress")).toEqual(["true", "true"]);
  });

  test("a value that no label can hold is left out", () => {
    const { labels } = kept(BLANK, {}, { ...boot, version: "4081.2.0+dev" }).metadata;
    expect(Object.keys(labels ?? {})).toEqual(["id", "group", "reboot-needed"].map((key) => FLUO_PREFIX + key));
  });

  test("turning the flag off removes Rota's keys, and never FLUO's own (G5)", () => {
    const ours = kept(BLANK, staged);
    expect(patched(ours, fluoRemovalPatch(ours))).toEqual(BLANK);
    expect(fluoRemovalPatch(annotated(BLANK, { [`${FLUO_PREFIX}reboot-needed`]: "true" }))).toBeUndefined();
  });
});
