import { expect, test } from "vitest";
import type { CapacityAsk } from "../../coordinator/spare/asks.ts";
import { decideSpares, MOST_PLACEHOLDERS, type SpareDecision } from "../../coordinator/spare/decide.ts";
import { podsScaledUpFor } from "../../coordinator/spare/scale-up.ts";
import type { Turn } from "../../shared/api/node-reboot.ts";
import type { PodInfo } from "../../shared/model/cluster/pod.ts";
import { MINUTE } from "../../shared/time/duration.ts";
import { appPod, metadataOf, placeholderOf } from "./spare-fixtures.ts";

const [web, db] = [appPod("web-1", "a"), appPod("db-1", "a")];
const DRAINING = { phase: "Draining", drain: { targets: [{ uid: web.uid, name: "", owner: "web" }] } } as Turn;

/** Carries each decision out. Only what the cluster stores goes from one to the next, as over a failover. */
class Paper {
  pods = [web, db];
  wanted = new Map([["a", [web]]]);
  turns = new Map<string, Turn | undefined>();
  waiting = ["a"];
  cordoned: string[] = [];
  unscheduled: PodInfo[] = [];
  placeholders: PodInfo[] = [];
  scaledUpFor = new Set<string>();
  asks: CapacityAsk[] = [];
  refuses = false;

  at(minute: number): SpareDecision {
    const decision = decideSpares({
      ...this,
      isWaiting: (node) => this.waiting.includes(node),
      isCordoned: (node) => this.cordoned.includes(node),
      podsOn: (node) => this.pods.filter((pod) => pod.node === node),
      now: minute * MINUTE,
    });
    this.asks = JSON.parse(JSON.stringify(decision.asks));
    const added = this.refuses ? [] : decision.add.map((pod) => placeholderOf(pod));
    this.placeholders = [...this.placeholders.filter((pod) => !decision.remove.includes(pod)), ...added];
    return decision;
  }

  get names(): string[] {
    return this.placeholders.map(({ name }) => name);
  }
}

function bound(): Paper {
  const paper = new Paper();
  paper.at(0);
  paper.placeholders = [placeholderOf(web, "new")];
  paper.wanted.set("a", []);
  return paper;
}

test("a node is asked for once, and its wait runs from then", () => {
  const paper = new Paper();
  expect(paper.at(1)).toMatchObject({ add: [web], wakeAt: 16 * MINUTE });
  paper.scaledUpFor.add("spare-web-1");
  const { add, remove, spares } = paper.at(2);
  expect([add, remove]).toEqual([[], []]);
  expect(spares.get("a")).toEqual({ askedAt: MINUTE, isScalingUp: true, hasGivenUp: false });
});

test.for([false, true])("it gives up after 15 minutes, and comes again ever later (refused: %s)", (refuses) => {
  const paper = Object.assign(new Paper(), { refuses });
  paper.scaledUpFor.add("spare-web-1");
  const changes: [number, boolean | undefined][] = [];
  for (let minute = 0; minute < 250; ) {
    const { spares, wakeAt } = paper.at(minute);
    const hasGivenUp = spares.get("a")?.hasGivenUp;
    expect(paper.names).toEqual(refuses || hasGivenUp ? [] : ["spare-web-1"]);
    changes.push([minute, hasGivenUp]);
    minute = wakeAt / MINUTE;
  }
  expect(changes.filter(([, gaveUp]) => !gaveUp).map(([minute]) => minute)).toEqual([0, 20, 45, 80, 135, 210]);
  expect(changes.filter(([, gaveUp]) => gaveUp).map(([minute]) => minute)).toEqual([15, 35, 60, 95, 150, 225]);
});

test("the back-off grows also if the planner does not list a node that has given up", () => {
  const paper = new Paper();
  for (const minute of [0, 15]) paper.at(minute);
  paper.wanted.clear();
  expect(paper.at(19).spares.get("a")?.hasGivenUp).toBe(true);
  expect(paper.at(20).spares.has("a")).toBe(false);
  paper.wanted.set("a", [web]);
  paper.at(21);
  expect(paper.at(36).wakeAt).toBe(46 * MINUTE);
});

test("bound placeholders stay although no pod lacks a place now, but for an hour at most", () => {
  const paper = bound();
  expect(paper.at(59).remove).toEqual([]);
  paper.at(60);
  expect(paper.names).toEqual([]);
});

test("a placeholder stays if the planner names another pod, and goes with its own", () => {
  const paper = bound();
  paper.wanted.set("a", [db]);
  paper.at(1);
  expect(paper.names).toEqual(["spare-web-1", "spare-db-1"]);
  paper.pods = [db];
  paper.at(2);
  expect(paper.names).toEqual(["spare-db-1"]);
  paper.wanted.set("a", []);
  paper.at(3);
  expect(paper.names).toEqual(["spare-db-1"]);
});

test("one on a node that gets cordoned is made again, and one that the kubelet rejects is not", () => {
  const paper = bound();
  paper.wanted.set("a", [web]);
  paper.cordoned = ["new"];
  expect(paper.at(1)).toMatchObject({ add: [], remove: [{ node: "new" }] });
  expect(paper.at(1).add).toEqual([web]);
  paper.placeholders = [placeholderOf(web, "other", "Failed")];
  expect(paper.at(2)).toMatchObject({ add: [], remove: [] });
  expect(paper.at(15).spares.get("a")?.hasGivenUp).toBe(true);
});

test("a node that steps out of the list keeps its wait if nobody answered, and begins again if somebody did", () => {
  for (const [paper, askedAt] of [[new Paper(), 0] as const, [bound(), 5 * MINUTE] as const]) {
    paper.at(0);
    paper.wanted.clear();
    paper.at(1);
    expect(paper.names).toEqual([]);
    paper.wanted.set("a", [web]);
    expect(paper.at(5).spares.get("a")?.askedAt).toBe(askedAt);
  }
});

test("through a drain of any length only the bound ones stay, and nothing outlasts it (G5)", () => {
  const paper = bound();
  paper.placeholders.push(placeholderOf(db));
  Object.assign(paper, { wanted: new Map(), waiting: [], turns: new Map([["a", DRAINING]]), pods: [] });
  paper.at(500);
  expect(paper.names).toEqual(["spare-web-1"]);
  paper.turns.clear();
  expect(paper.at(501).asks).toEqual([]);
  expect(paper.names).toEqual([]);
});

test.for([
  ["web-2", {}, 1],
  ["web-2", { preemptionPolicy: "Never" }, 0],
  ["web-2", { priority: -10 }, 0],
  ["batch-1", { preemptionPolicy: "Never" }, 1],
] as const)("with %s %j waiting during the drain, %i placeholder stays", ([name, spec, count]) => {
  const paper = bound();
  Object.assign(paper, { turns: new Map([["a", DRAINING]]), unscheduled: [appPod(name, "", spec)] });
  paper.at(1);
  expect(paper.names).toHaveLength(count);
});

test("their number is bounded, and a node that must wait for its share is asked for in its turn", () => {
  const paper = new Paper();
  const podsOn = (node: string, length: number) => Array.from({ length }, (_, i) => appPod(`${node}-${i}`, node));
  paper.wanted = new Map(Object.entries({ a: podsOn("a", 100), b: podsOn("b", 250), c: podsOn("c", 1) }));
  paper.pods = [...paper.wanted.values()].flat();
  expect([...paper.at(0).spares.keys()]).toEqual(["a"]);
  paper.at(15);
  expect(paper.placeholders.map(({ shape }) => shape.spareFor)).toEqual(Array(MOST_PLACEHOLDERS).fill("b"));
  expect(paper.at(16).add).toEqual([]);
});

test("a clock that is set back does not lengthen the wait", () => {
  const paper = new Paper();
  paper.at(1000);
  expect(paper.at(0).wakeAt).toBe(15 * MINUTE);
});

test("an autoscaler's last word on a pod counts", () => {
  const event = (uid: string, reason: string, second: number) => ({
    metadata: metadataOf("event"),
    involvedObject: { uid },
    reason,
    lastTimestamp: `2026-06-01T00:00:0${second}Z`,
  });
  const events = [
    ...[event("failed", "NotTriggerScaleUp", 2), event("failed", "TriggeredScaleUp", 1)],
    ...[event("later", "TriggeredScaleUp", 2), event("later", "NotTriggerScaleUp", 1), event("later", "Other", 3)],
    event("karpenter", "Nominated", 1),
  ];
  expect([...podsScaledUpFor(events)].sort()).toEqual(["karpenter", "later"]);
});
