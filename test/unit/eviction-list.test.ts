import { expect, test } from "vitest";
import { evictionListsOf } from "../../coordinator/eviction-lists.ts";
import { TURN_PHASES } from "../../shared/api/phases.ts";

const slot = (holder, state = "Offered", phase?) => ({ holder, state, turn: phase && { phase } });
const pod = (name, role = "Workload") => ({ namespace: "shop", name, uid: `uid-${name}`, role });

test("a node's list has a whole line for each pod that a drain may evict", () => {
  const pods = { a: [pod("web"), pod("logs", "DaemonSet"), pod("db")], b: [pod("proxy", "Mirror")] };
  expect(evictionListsOf([slot("a"), slot("b")], (node) => pods[node])).toEqual({
    a: "\nshop/db uid-db\nshop/web uid-web\n",
  });
});

test("a node is listed from its offer until its drain ends", () => {
  const slots = [
    ...["Free", "Reserved", "Offered"].map((state) => slot(state, state)),
    ...TURN_PHASES.map((phase) => slot(phase, "Accepted", phase)),
  ];
  expect(Object.keys(evictionListsOf(slots, () => [pod("web")]))).toEqual(["Offered", "BeforeReboot", "Draining"]);
});

test("the lists fit a ConfigMap, however many full nodes drain at once", () => {
  const pods = Array.from({ length: 110 }, (_, index) => pod(`${"x".repeat(240)}${index}`));
  const slots = Array.from({ length: 100 }, (_, index) => slot(`node-${index}`));
  const lists = evictionListsOf(slots, () => pods);
  expect(Object.keys(lists)).toContain("node-0");
  expect(JSON.stringify(lists).length).toBeLessThan(2 ** 20);
});
