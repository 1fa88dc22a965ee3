import { expect, test } from "vitest";
import { evictablePods, listPatch } from "../../coordinator/eviction-list.ts";
import { TURN_PHASES } from "../../shared/api/phases.ts";

const slot = (holder, state = "Offered", phase?) => ({ holder, state, turn: phase && { phase } });
const pod = (node, name, role = "Workload") => ({ node, namespace: "shop", name, uid: `uid-${name}`, role });

test("the list has a line for each pod that a drain may evict", () => {
  const pods = { a: [pod("a", "web"), pod("a", "logs", "DaemonSet")], b: [pod("b", "proxy", "Mirror")] };
  expect([...evictablePods([slot("a"), slot("b")], (node) => pods[node])]).toEqual(["a shop/web uid-web"]);
});

test("a node is listed from its offer until its drain ends", () => {
  const slots = [
    ...["Free", "Reserved", "Offered"].map((state) => slot(state, state)),
    ...TURN_PHASES.map((phase) => slot(phase, "Accepted", phase)),
  ];
  const nodes = [...evictablePods(slots, (node) => [pod(node, "web")])].map((line) => line.split(" ")[0]);
  expect(nodes).toEqual(["Offered", "BeforeReboot", "Draining"]);
});

test("the list fits an annotation, however many full nodes drain at once", () => {
  const slots = Array.from({ length: 100 }, (_, index) => slot(`node-${index}`));
  const lines = evictablePods(slots, (node) => Array.from({ length: 110 }, (_, index) => pod(node, `web-${index}`)));
  expect(lines.size).toBeGreaterThan(2000);
  expect(JSON.stringify(listPatch(lines)).length).toBeLessThan(256 * 1024);
});
