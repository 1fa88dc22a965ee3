import fc from "fast-check";
import { expect, test } from "vitest";
import { plan } from "../../coordinator/planner/grant/plan.ts";
import type { Pod } from "../../shared/kube/objects.ts";
import { Cluster } from "../../shared/model/cluster/cluster.ts";
import { isDetached, podInfoOf } from "../../shared/model/cluster/pod.ts";
import { deploymentInfoOf, statefulSetInfoOf } from "../../shared/model/cluster/workload.ts";
import { movesOf, underTerms } from "../../shared/model/disruption/moves.ts";
import { runningTurnOf } from "../../shared/model/disruption/running-turn.ts";
import { Scene } from "../../shared/model/disruption/scene.ts";
import { stepsOf } from "../../shared/model/disruption/steps.ts";
import { iso } from "../../shared/time/clock.ts";
import { deployment, detached, member, NOW, policy, replica, statefulSet } from "./app-fixtures.ts";
import { AppWorld } from "./app-world.ts";
import { patched } from "./drain-fixtures.ts";
import { pdbOver } from "./drain-player.ts";
import { World } from "./snapshots.ts";

const apps = fc.record({
  isSet: fc.boolean(),
  /** Each pod's node. "d" needs no reboot, and gets the replacements. */
  nodes: fc.array(fc.constantFrom("a", "b", "c", "d"), { minLength: 2, maxLength: 8 }),
  maxUnavailable: fc.nat(3),
  maxSurge: fc.nat(2),
  /** A PDB's `maxUnavailable`. */
  pdb: fc.option(fc.integer({ min: 1, max: 3 })),
});
const events = fc.infiniteStream(fc.constantFrom("a", "b", "c", "a pod starts"));

test("granted turns that drain in any order are never blocked, all end, and keep the floor (G8, G9)", () => {
  let sideBySide = 0;
  const property = fc.property(apps, events, ({ isSet, nodes, maxUnavailable, maxSurge, pdb }, order) => {
    const replicas = nodes.length;
    const rollingUpdate = {
      maxUnavailable: maxSurge === 0 || isSet ? Math.max(1, maxUnavailable) : maxUnavailable,
      maxSurge,
    };
    const info = isSet
      ? statefulSetInfoOf(
          statefulSet("web", { replicas, updateStrategy: { rollingUpdate }, podManagementPolicy: "Parallel" }),
        )
      : deploymentInfoOf(deployment("web", { replicas, strategy: { rollingUpdate } }));
    const floor = pdb ? Math.max(Number(!isSet), replicas - pdb) : Math.max(1, replicas - rollingUpdate.maxUnavailable);
    const make = isSet ? member : replica;
    const pods = new Map<string, Pod>(nodes.map((node, index) => [`web-${index}`, make(`web-${index}`, node)]));
    const infos = () => [...pods.values()].map(podInfoOf);
    const ready = () => infos().filter((pod) => pod.ready).length;
    const desired = () => Math.max(0, replicas - (pdb ?? replicas));
    const fill = (cluster: Cluster) => {
      if (pdb) cluster.setPdb(pdbOver("web", { maxUnavailable: pdb }, [ready(), desired(), replicas]));
      cluster.setWorkload(info);
      for (const pod of infos()) cluster.setPod(pod);
      return cluster;
    };

    const world = new World(["a", "b", "c", "d"], { maxUnavailable: 3 });
    fill(world.cluster);
    world.request(["a", "b", "c"]);
    const turns = plan(world.snapshot(), NOW).grants.map(({ node, terms }) => {
      const own = infos().flatMap((pod) => (pod.node === node ? [[pod.name, pod.uid] as const] : []));
      const drained = own.length > 0 ? [["StatefulSet default/web", "Deployment default/web"][Number(!isSet)]] : [];
      const targets = own.map(([name, uid]) => ({ name: `default/${name}`, uid }));
      const turn = { ...runningTurnOf(node, { at: iso(NOW), terms }, undefined), targets };
      return { ...turn, drained: new Map(drained.map((key) => [key, { pods: new Map(own), readyBefore: replicas }])) };
    });
    expect(turns).not.toEqual([]);
    sideBySide += Number(turns.filter(({ drained }) => drained.size > 0).length > 1);

    const setting = { policy: policy(), status: {}, lifted: [], hasOtherNodes: true, maySurgePast: () => false };
    const start = (name: string, isReady: boolean) =>
      pods.set(name, patched(make(name, "d", { ready: isReady, since: NOW }), { metadata: { uid: `new-${name}` } }));
    for (let step = 0; infos().some((pod) => turns.some(({ node }) => node === pod.node)); step++) {
      expect(step).toBeLessThan(1000);
      const event = order.next().value;
      const starting = infos().find((pod) => !pod.ready);
      if (event === "a pod starts" && starting) start(starting.name, true);
      const turn = turns.find(({ node }) => node === event);
      if (!turn) continue;
      const scene = new Scene(
        fill(new Cluster()),
        turns.filter((each) => each !== turn),
        () => false,
        NOW + step,
      );
      const moves = underTerms(movesOf(scene.podsOn(turn.node), scene, setting), turn.terms);
      for (const { move, action, ...rest } of stepsOf(moves, turn, scene, setting)) {
        const { name } = move.pod;
        expect(action, rest.blocker?.message).not.toBe("Blocked");
        if (action === "Surge")
          pods.set(name, detached(name, turn.node, { serving: rest.serving, at: iso(NOW + step) }));
        else if (action === "Evict" && ready() > desired()) pods.delete(name);
        else continue;
        if (!isDetached(move.pod)) start(isSet ? name : `${name}r`, false);
      }
      expect(ready()).toBeGreaterThanOrEqual(floor);
      expect(infos().filter(isDetached).length).toBeLessThanOrEqual(Math.min(maxSurge, replicas));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 400 });
  expect(sideBySide).toBeGreaterThan(100);
});

const troubles = fc.record({
  isSet: fc.boolean(),
  pods: fc.array(fc.tuple(fc.constantFrom("a", "a", "b", "c"), fc.constantFrom(true, true, true, false)), {
    minLength: 1,
    maxLength: 5,
  }),
  isPinned: fc.boolean(),
  minAvailable: fc.option(fc.nat(5)),
  isOverridden: fc.boolean(),
  drain: fc.record({
    mode: fc.constantFrom("Evict", "Evict", "Skip"),
    timeoutPolicy: fc.constantFrom("Fail", "Continue"),
    surge: fc.record({
      mode: fc.constantFrom(undefined, "Never"),
      noRoomPolicy: fc.constantFrom("Reduce", "Evict", "Abort"),
    }),
  }),
});

test("under any policy, an agent accepts what the planner has granted while nothing changes (G8)", () => {
  let granted = 0;
  const property = fc.property(troubles, ({ isSet, pods, isPinned, minAvailable, isOverridden, drain }) => {
    const world = new AppWorld({ drain, maxUnavailable: 3 });
    const [replicas, ready] = [pods.length, pods.filter(([, isReady]) => isReady).length];
    if (minAvailable !== null) world.cluster.setPdb(pdbOver("web", { minAvailable }, [ready, minAvailable, replicas]));
    world.cluster.setWorkload(
      isSet ? statefulSetInfoOf(statefulSet("web", { replicas })) : deploymentInfoOf(deployment("web", { replicas })),
    );
    for (const [index, [node, isReady]] of pods.entries()) {
      const spec = isPinned ? { nodeSelector: { "kubernetes.io/hostname": node } } : {};
      world.put((isSet ? member : replica)(`web-${index}`, node, { ready: isReady, spec }));
    }
    if (isOverridden) world.ignore("a");
    world.request(["a", "b", "c"]);
    const turns = world.plan().grants.map((grant) => runningTurnOf(grant.node, { ...grant, at: iso(NOW) }, undefined));
    for (const turn of turns) {
      const scene = new Scene(
        world.cluster,
        turns.filter((each) => each !== turn),
        () => false,
        NOW,
      );
      const lifted = isOverridden && turn.node === "a" ? ["workloads"] : [];
      const setting = { policy: policy({ drain }), status: {}, lifted, hasOtherNodes: true, maySurgePast: () => false };
      const steps = stepsOf(
        underTerms(movesOf(scene.podsOn(turn.node), scene, setting), turn.terms),
        turn,
        scene,
        setting,
      );
      expect(
        steps.flatMap(({ blocker }) =>
          blocker ? `${turn.node}: ${blocker.message} ${JSON.stringify(turn.terms)}` : [],
        ),
      ).toEqual([]);
      granted += Number(steps.length > 0);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
  expect(granted).toBeGreaterThan(1000);
});
