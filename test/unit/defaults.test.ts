import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { observed } from "../../agent/facts/need.ts";
import { IGNORE, MAINTENANCE, REBOOT_REQUESTED } from "../../shared/api/names.ts";
import { PolicySpec } from "../../shared/api/policy.ts";
import { metadata } from "./app-fixtures.ts";
import { START, World } from "./snapshots.ts";

test("the example to start from sets nothing, and a field that a person set keeps its value", () => {
  expect(parse(readFileSync("manifests/examples/default.yaml", "utf8")).spec).toEqual({});
  expect(PolicySpec.parse({ workloadRules: { maxDelay: "30d" } }).workloadRules.maxSoak).toBe("1h");
  const earlier = {
    cordonedNodes: "Reboot",
    drain: { waitForJobs: "0s", surge: { noRoomPolicy: "Evict" } },
    workloadRules: { maxSoak: "7d" },
  };
  expect(PolicySpec.parse(earlier)).toMatchObject(earlier);
});

test("a node that a person has cordoned waits, and others go within what is left of the budget", () => {
  const world = new World({ a: { cordoned: true }, b: {}, c: {} }, { maxUnavailable: 2 });
  world.stage("2.0");
  expect(world.rollOut()).toEqual([["b"], ["c"]]);
  expect(world.why("a")).toMatchObject([{ cause: "NodeCordoned" }]);
});

test.for([
  ["false", false],
  ["False", false],
  ["no", false],
  ["0", false],
  ["true", true],
  ["no disk", true],
] as const)("a switch that says %s is on: %s", ([value, isOn]) => {
  const world = new World({ a: { labels: { [IGNORE]: value } } });
  world.request();
  expect(world.grant()).toEqual(isOn ? [] : ["a"]);

  for (const key of [MAINTENANCE, REBOOT_REQUESTED]) {
    const node = { metadata: metadata("a", { annotations: { [key]: value } }) };
    const { need } = observed({}, { node, boot: { id: "1", uptime: 0 }, readings: [], now: START });
    expect(need !== undefined).toBe(isOn);
  }
});
