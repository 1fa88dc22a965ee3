import { expect, test } from "vitest";
import type { FaultName } from "./faults.ts";
import { PLAIN_RULES } from "./model/policies.ts";
import { expectSafe, safeTrace } from "./safe-trace.ts";
import { at, nodes } from "./script.ts";

/** Each of these once broke a guarantee. They are written by their cues, so that they outlast a change of timing. */

/** Requests do not ramp, so only the budget keeps these apart. The first node's need can go away. */
const FOUR = [
  ...nodes("main"),
  ...nodes("main", "main", "main").map((node) => ({ ...node, need: "request" as const })),
];

test("a reboot between a turn's outcome and the release of its slot gets its soak (G4)", () =>
  expectSafe([at("outcome", "the machine loses power")]));

test("a reboot at the very end of an aborted turn gets its hooks and its soak (G4)", () =>
  expectSafe([at("start", ["hooks fail", { duration: 5_000 }]), at("outcome", "the machine loses power")], {
    hooks: "exec",
  }));

test("an agent whose abort may yet be stored does not call logind again (G3, G4)", () =>
  expectSafe([at("slot Rebooting", "logind refuses", "an agent's status write is overtaken")]));

test("a Node that flaps while the agent's watch lags starts its soak again (G4)", () =>
  expectSafe(
    [
      at(
        "Soaking",
        ["the agent's Node watch lags", { delay: 2_000 }],
        ["the Node is NotReady", { delay: 2_100, duration: 1 }],
      ),
    ],
    { rules: { ...PLAIN_RULES, soak: 6 } },
  ));

test("a Node that registers again does not reboot on its predecessor's slot (G2)", () =>
  expectSafe([
    at("slot BeforeReboot", "the agent's watches lag"),
    at("slot Rebooting", ["the Node is deleted and registers again", { delay: 9, duration: 0 }]),
  ]));

test("a Node whose deletion the coordinator has not heard of is offered nothing (G1)", () =>
  expectSafe([
    at("Soaking", "a coordinator's Node watch lags", "a coordinator's policy watch lags"),
    at("outcome", ["the Node is deleted for good", { offset: 1 }]),
  ]));

test("a percentage is of the Nodes that exist, however far the watch lags (G1)", () =>
  expectSafe(
    [
      at("start", ["Rota is paused", { duration: 3_000 }], ["a coordinator's Node watch lags", { delay: 1_000 }]),
      at("start", ["the Node is deleted for good", { delay: 1_100, offset: 3 }]),
    ],
    { nodes: FOUR, rules: { ...PLAIN_RULES, maxUnavailable: "50%" } },
  ));

test("a cordoned node counts against the policy that it has just moved to, however far the watch lags (G1)", () =>
  expectSafe(
    [
      at("start", ["Rota is paused", { duration: 3_000 }], ["a coordinator's Node watch lags", { delay: 1_000 }]),
      at("start", "a person cordons", "the need goes away", ["the node moves to the edge pool", { delay: 1_100 }]),
    ],
    { nodes: nodes("main", "edge") },
  ));

test("a percentage is of the nodes that the policy selects now, however far the watch lags (G1)", () =>
  expectSafe(
    [
      at("start", ["Rota is paused", { duration: 3_000 }], ["a coordinator's Node watch lags", { delay: 1_000 }]),
      at("start", "the need goes away", ["the node moves to the edge pool", { delay: 1_100 }]),
    ],
    { nodes: FOUR, rules: { ...PLAIN_RULES, maxUnavailable: "50%" } },
  ));

test("a taint that could not be taken off at first is taken off though nothing else happens (G5)", () =>
  expectSafe(
    [
      at(
        "start",
        ["the node is held", { duration: 1_500 }],
        ["the need goes away", { delay: 1_000 }],
        ["a coordinator's Node write is refused", { delay: 990 }],
      ),
    ],
    {
      nodes: nodes("main"),
    },
  ));

test("a turn that resumes in Rebooting ends though the need has gone (G6)", () =>
  expectSafe([at("slot Rebooting", ["the agent crashes", { duration: 1_000 }], "the need goes away")]));

test("an acceptance that lands after the agent has lost interest does not hold the slot for ever (G6)", () => {
  const burst = at(
    "slot Offered",
    ["an agent's write lands late", { duration: 2_000 }],
    ["a coordinator crashes", { delay: 30, duration: 5_000 }],
    ["the need goes away", { delay: 45 }],
  );
  // By the second offer the coordinator has nothing left to write that would wake the agent by chance.
  return expectSafe([{ ...burst, skip: 1 }]);
});

test("an agent that may not read rota-state backs off, and does not spin (G10)", () =>
  expectSafe([at("Draining", ["the agent may not read rota-state", { duration: 12_000 }])], {}, 5_000));

test("a maintenance that is asked for after a reboot call that did nothing does not wait for ever (G6)", () =>
  expectSafe([
    at("slot Rebooting", "logind accepts and does nothing", ["maintenance is asked for", { delay: 1_000 }]),
  ]));

test("a refusal of an agent's status is told, though another error came first (G7)", () =>
  expectSafe([
    at("start", "Rota is paused", "admission refuses the agent's status writes"),
    at("start", ...Array(8).fill("an agent's status write is unanswered")),
  ]));

test("other nodes get their turns beside a lasting refusal, though logind ignores a call on each (G10)", () =>
  expectSafe(
    [
      at("start", "admission refuses coordinators' writes to one NodeReboot"),
      at("start", ...[1, 2].map((offset): [FaultName, object] => ["logind accepts and does nothing", { offset }])),
    ],
    { nodes: nodes("main", "main", "main") },
  ));

test("a maintenance whose agent restarts and may not write its status keeps its slot, and ends (G4, G10)", () =>
  expectSafe([
    at("start", "maintenance is asked for"),
    at("Maintenance", "admission refuses the agent's status writes", ["the agent crashes", { duration: 20 }]),
  ]));

test("an offer that takes many tries to withdraw is missed only once (G10)", () =>
  expectSafe(
    [
      at(
        "slot Offered",
        "admission refuses the agent's Lease writes",
        "admission refuses coordinators' writes to one policy's Leases",
        // Lasting refusals stay until the last fault is over.
        ["etcd is compacted", { delay: 30_000 }],
      ),
    ],
    { nodes: nodes("main", "edge", "edge") },
  ));

test("a coordinator whose clock is ahead of a window's opening backs off between its offers (G7)", async () => {
  const bursts = [at("start", "a coordinator's clock is ahead")];
  for (const trace of await expectSafe(bursts, { nodes: nodes("main"), rules: { ...PLAIN_RULES, closesAt: 0 } }))
    expect(trace.match(/free \(Aborted\)/g)?.length).toBeOneOf([1, 2, 3, 4, 5]);
});

test("a GPU that is lost to a reboot before the turn's first step is noticed (G4)", async () => {
  // That takes an agent that is up before its kubelet has reported, which is a matter of chance.
  const traces = [];
  for (const jitter of [1, 2, 3, 4, 5, 6, 7, 8, 9, 10])
    traces.push(
      await safeTrace([at("slot BeforeReboot", "the machine loses power")], { update: "loses its GPU", jitter }),
    );
  expect(traces.join()).toMatch(/NodeReboot n0: .*offers 0 of example.com\/gpu/);
});
