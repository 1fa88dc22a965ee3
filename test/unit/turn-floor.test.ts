import { describe, expect, test } from "vitest";
import { podHealthOf } from "../../agent/facts/pod-health.ts";
import { runningTurnOf } from "../../shared/model/disruption/running-turn.ts";
import { iso } from "../../shared/time/clock.ts";
import { MINUTE, SECOND } from "../../shared/time/duration.ts";
import { member, replica } from "./app-fixtures.ts";
import { NOW, OVERRUN, patched } from "./drain-fixtures.ts";
import { Drain, pdbOver } from "./drain-player.ts";

describe("a member (G8)", () => {
  const sets = { db: { replicas: 3 } };
  const peers = (ready: boolean) => [member("db-1", "b", { ready }), member("db-2", "c")];
  const around = (ready: boolean, more = {}) => ({ around: { pods: peers(ready).map(podHealthOf), ...more } });
  const turnOnB = { turns: [runningTurnOf("b", { at: iso(NOW) }, undefined)] };

  test.for([
    ["goes while the others are Ready", around(true), true],
    ["stays while another is unready", around(false), false],
    ["stays while another's node is down", around(true, { downNodes: new Set(["b"]) }), false],
    ["stays while another's node is in a turn", around(true, turnOnB), false],
    ["goes by its PDB", { ...around(false), pdbs: [pdbOver("db", { maxUnavailable: 2 }, [2, 1, 3])] }, true],
    ["goes if the grant excuses the one that is down", { ...around(false), allowed: { pods: 1, excused: 1 } }, true],
    ["stays after maxDelay", { ...around(false), status: OVERRUN }, false],
  ])("%s", ([, facts, goes]) => {
    for (const mode of ["Evict", "Skip"]) {
      const drain = new Drain([member("db-0", "a")], { spec: { drain: { mode } }, sets, ...facts }).play();
      expect([drain.deeds.includes("Reboot"), drain.abort?.message]).toEqual(
        goes ? [true, undefined] : [false, expect.stringContaining("default/db")],
      );
    }
  });

  test.for([true, false])(
    "goes below a PDB only while the pods that it does not select stay Ready: %s (G8)",
    (ready) => {
      const primary = member("db-0", "a");
      Object.assign(primary.metadata.labels, { role: "primary" });
      const pdbs = [pdbOver("db", { selector: { matchLabels: { role: "primary" } }, minAvailable: 1 }, [1, 1, 1])];
      const peer = member("db-1", "b", { ready });
      peer.status.conditions[0].lastTransitionTime = iso(NOW);
      const pods = [primary, peer, member("db-2", "c")].map(podHealthOf);
      const options = {
        spec: { drain: { mode: "Skip" } },
        sets,
        pdbs,
        allowed: { pods: 1, relief: 1 },
        around: { pods },
      };
      expect(new Drain([primary], options).play().deeds.includes("Reboot")).toBe(ready);
    },
  );

  test("waits for an excused one that has recovered, until that is available (G8)", () => {
    const pods = [member("db-1", "b", { since: NOW }), member("db-2", "c")];
    const slow = { db: { replicas: 3, minReadySeconds: 30 } };
    const options = { sets: slow, allowed: { pods: 1, excused: 1 }, around: { pods: pods.map(podHealthOf) } };
    const drain = new Drain([member("db-0", "a")], options).play();
    expect([drain.log, drain.abort]).toEqual([[], undefined]);
    expect(drain.elsewhere(pods, 31 * SECOND).log).toEqual(["evict db-0"]);
  });

  test("goes once an operator has taken it from under the PDB that the grant counted on", () => {
    const drain = new Drain([member("db-0", "a")], { sets, ...around(true) });
    drain.facts.slot.grant.terms.allowances = {};
    expect(drain.play().log).toEqual(["evict db-0"]);
  });

  test("is tried alone under a closed PDB that the reaper may delete at any moment", () => {
    const pdbs = [pdbOver("db", { maxUnavailable: 0 }, [3, 3, 3])];
    const options = { sets, pdbs, spec: { pdbReaper: { mode: "Delete" } }, allowed: { pods: 2, excused: 2 } };
    const { effects } = new Drain([member("db-0", "a"), member("db-1", "a")], options).elsewhere([member("db-2", "c")]);
    expect(effects.find(({ kind }) => kind === "Evict")?.pods).toHaveLength(1);
  });

  test("is checked again when its eviction comes due", () => {
    const pdbs = [pdbOver("web", { minAvailable: 1 }, [1, 1, 1])];
    const drain = new Drain([member("db-0", "a"), replica("web-1", "a")], { sets, pdbs }).elsewhere(peers(true));
    drain.elsewhere([...peers(false), replica("web-2", "b")]);
    expect([drain.log, drain.abort?.cause]).toEqual([["detach web-1", "undo web-1"], "Interrupted"]);
  });

  describe("beside another on its node", () => {
    const third = member("db-2", "c");
    const back = (ready: boolean) => patched(member("db-1", "b", { ready }), { metadata: { uid: "new" } });
    const stepping = () =>
      new Drain([member("db-0", "a"), member("db-1", "a")], { sets, spec: { drain: { timeout: "5s" } } }).elsewhere([
        third,
      ]);

    test("stays if the first one's new node dies, which is not held against the set", () => {
      const lostPods = [{ ...podHealthOf(back(false)), createdAt: NOW }];
      const drain = stepping()
        .elsewhere([third], 0, { lostPods })
        .play({}, 10 * MINUTE);
      expect(drain.log).toEqual(["evict db-1"]);
      expect(drain.abort).toEqual({
        cause: "Failure",
        message: expect.stringContaining("db-1 went down with its node b"),
      });
    });

    test("goes once the first is back, outside drain.timeout", () => {
      const drain = stepping()
        .elsewhere([third, back(false)], 9 * MINUTE)
        .restart();
      expect([drain.log, drain.turn.wait?.waitingFor]).toEqual([["evict db-1"], "Replacement"]);
      drain.elsewhere([third, back(true)]);
      expect([drain.log, drain.turn.phase]).toEqual([["evict db-1", "evict db-0"], "Rebooting"]);
    });

    test("stays if the first is not back within surge.readyTimeout", () => {
      const drain = stepping().elsewhere([third, back(false)], 10 * MINUTE);
      expect([drain.log, drain.abort?.surge]).toMatchObject([
        ["evict db-1"],
        { kind: "StatefulSet", failure: "NotReady" },
      ]);
    });
  });
});

describe("two replicas that tolerate the cordon (G8)", () => {
  const tolerant = (name, node) => replica(name, node, { spec: { tolerations: [{ operator: "Exists" }] } });
  function firstBackHere() {
    const pods = [tolerant("web-1", "a"), tolerant("web-2", "a")];
    const drain = new Drain([], { apps: { web: { replicas: 2 } }, phase: "BeforeReboot" });
    drain.facts.pods = pods;
    drain.elsewhere([]);
    expect(drain.log).toEqual(["evict web-2"]);
    drain.facts.pods = [...drain.facts.pods, tolerant("web-3", "a")];
    drain.elsewhere([]);
    expect([drain.log, drain.turn.phase]).toEqual([["evict web-2", "evict web-1"], "Draining"]);
    return drain;
  }

  test("leave one by one, and one that comes back goes down with the node", () => {
    expect(firstBackHere().elsewhere([tolerant("web-4", "b")]).turn.phase).toBe("Rebooting");
  });

  test("end the turn, with a back-off and the fix, if both come back", () => {
    const drain = firstBackHere();
    drain.facts.pods = [...drain.facts.pods, tolerant("web-4", "a")];
    expect(drain.elsewhere([]).abort).toMatchObject({ cause: "Failure", message: expect.stringContaining("Narrow") });
  });
});
