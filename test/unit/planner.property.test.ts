import fc from "fast-check";
import { expect, test } from "vitest";
import { plan, planFirstGrants } from "../../coordinator/planner/grant/plan.ts";
import { HOLD, IGNORE } from "../../shared/api/names.ts";
import { iso } from "../../shared/time/clock.ts";
import { DAY, MINUTE } from "../../shared/time/duration.ts";
import { CONTROL_PLANE, numbered, World, ZONE } from "./snapshots.ts";

const RUNS = { seed: 20_260_601, numRuns: 100 };
const POOLS = ["p", "q"];

const rarely = fc.nat(7).map((roll) => roll === 7);
const amount = fc.constantFrom<number | string>(1, 2, 3, "10%", "34%", "50%", "100%");
const soundNode = fc.record({
  pool: fc.constantFrom(...POOLS),
  zone: fc.constantFrom("x", "y", "z"),
  controlPlane: rarely,
  version: fc.constantFrom(undefined, undefined, "2.0", "3.0"),
});
const anyNode = fc
  .tuple(soundNode, fc.record({ down: rarely, cordoned: rarely, ignored: rarely, held: rarely, young: rarely }))
  .map(([node, troubles]) => ({ ...node, ...troubles }));
const policy = fc.record({ maxUnavailable: amount, topologyKey: fc.constantFrom(undefined, ZONE) });

type NodeSpec = typeof anyNode extends fc.Arbitrary<infer T> ? T : never;
type SomeNode = Pick<NodeSpec, "pool" | "zone" | "controlPlane" | "version"> & Partial<NodeSpec>;
type PolicySpec = { maxUnavailable: number | string; topologyKey?: string };

function clusters<N extends SomeNode>(node: fc.Arbitrary<N>) {
  return fc.record({
    nodes: fc.array(node, { minLength: 1, maxLength: 16, size: "max" }),
    policies: fc.tuple(policy, policy),
    cap: fc.option(amount, { nil: undefined, freq: 2 }),
  });
}

function place(world: World, name: string, node: SomeNode): void {
  world.setNode(name, {
    labels: {
      pool: node.pool,
      [ZONE]: node.zone,
      ...(node.controlPlane && CONTROL_PLANE),
      ...(node.ignored && { [IGNORE]: "true" }),
    },
    annotations: node.held ? { [HOLD]: "" } : {},
    ready: !node.down,
    cordoned: node.cordoned,
    age: node.young ? MINUTE : DAY,
  });
}

function need(world: World, name: string, { version }: SomeNode): void {
  if (version) world.stage(version, name);
  else world.request(name);
}

function build(cluster: { nodes: SomeNode[]; policies: PolicySpec[]; cap?: number | string }, more: object = {}) {
  const world = new World([], null);
  const nodes = new Map(numbered(cluster.nodes.length).map((name, index) => [name, cluster.nodes[index] as SomeNode]));
  world.maxUnavailable = cluster.cap;
  for (const [index, pool] of POOLS.entries())
    world.setPolicy({ ...cluster.policies[index], ...more, nodeSelector: { matchLabels: { pool } } }, pool);
  for (const [name, node] of nodes) {
    place(world, name, node);
    need(world, name, node);
  }
  return { world, nodes };
}

/** The limits as the manual states them, worked out with none of the planner's code. */
function expectWithinLimits(world: World, granted: string[]): void {
  const all = [...world.nodes.values()];
  const counted = all.filter((node) => !node.ignored && (node.seenReady || world.now - node.createdAt >= 15 * MINUTE));
  const away = all.filter(
    (node) => world.holders().includes(node.name) || (counted.includes(node) && (!node.ready || node.cordoned)),
  );
  const limit = (value: number | string, size: number) =>
    typeof value === "number" ? value : Math.max(1, Math.floor((size * Number.parseInt(value, 10)) / 100));

  expect(new Set(world.holders()).size).toBe(world.holders().length);
  for (const node of all.filter(({ name }) => granted.includes(name))) {
    const { pool = "" } = node.labels;
    const { maxUnavailable = 0, topologyKey } = world.policies.get(pool)?.spec ?? {};
    const [awayHere = [], countedHere = []] = [away, counted].map((list) => list.filter((n) => n.labels.pool === pool));
    expect(counted).toContain(node);
    expect(node.hold).toBeUndefined();
    expect(awayHere.length).toBeLessThanOrEqual(limit(maxUnavailable, countedHere.length));
    if (topologyKey) expect(new Set(awayHere.map(({ labels }) => labels[ZONE])).size).toBe(1);
    if (node.controlPlane) expect(away.filter(({ controlPlane }) => controlPlane)).toEqual([node]);
    if (world.maxUnavailable) expect(away.length).toBeLessThanOrEqual(limit(world.maxUnavailable, counted.length));

    const version = world.turn(node.name).targetVersion;
    const hasSoaked = all.some(({ name }) => world.status(name).history?.some((past) => past.toVersion === version));
    const going = world.holders().filter((name) => world.turn(name).targetVersion === version);
    if (version && !hasSoaked && !world.state.soaked.includes(`flatcar/${version}`)) expect(going).toEqual([node.name]);
  }
}

test("no grant exceeds a limit, while turns end, nodes change and policies are edited (G1)", () => {
  const step = fc.record({
    index: fc.nat(),
    node: fc.option(anyNode, { freq: 2 }),
    edit: fc.option(policy, { freq: 2 }),
  });
  let grants = 0;
  fc.assert(
    fc.property(clusters(anyNode), fc.array(step, { maxLength: 20, size: "max" }), (cluster, steps) => {
      const { world, nodes } = build(cluster);
      for (const { index, node, edit } of steps) {
        const granted = world.grant();
        grants += granted.length;
        expectWithinLimits(world, granted);
        world.advance("1m");
        world.finish(world.holders().slice(index % 3, (index % 3) + 1));
        if (node) place(world, [...nodes.keys()][index % nodes.size] ?? "", node);
        const pool = POOLS[index % 2];
        if (edit) world.setPolicy({ ...edit, nodeSelector: { matchLabels: { pool } } }, pool);
      }
    }),
    RUNS,
  );
  expect(grants).toBeGreaterThan(RUNS.numRuns);
});

test("every node that needs a reboot gets a grant or a reason with a way out (G7)", () => {
  fc.assert(
    fc.property(clusters(anyNode), (cluster) => {
      const { grants, waiting } = build(cluster).world.plan();
      expect([...grants.map(({ node }) => node), ...waiting.keys()].sort()).toEqual(numbered(cluster.nodes.length));
      for (const blockers of waiting.values()) expect(blockers[0]?.unblockedBy).toMatch(/\w/);
    }),
    RUNS,
  );
});

test("a pass over the head of the queue makes the first of the whole pass's grants", () => {
  fc.assert(
    fc.property(clusters(anyNode), (cluster) => {
      const { world } = build(cluster);
      const [first, whole] = [planFirstGrants(world.snapshot(), world.now), world.plan()];
      expect(first.grants).toEqual(whole.grants.slice(0, Math.max(first.grants.length, 1)));
      if (first.grants.length === 0) expect(first.waiting).toEqual(whole.waiting);
    }),
    RUNS,
  );
});

test("the plan does not depend on the order in which objects arrived", () => {
  fc.assert(
    fc.property(clusters(anyNode), (cluster) => {
      const { world } = build(cluster);
      world.finish(world.grant().slice(0, 1));
      const snapshot = world.snapshot();
      const { grants, waiting, tainted, wakeAt } = plan(
        {
          ...snapshot,
          nodes: new Map([...snapshot.nodes].reverse()),
          reboots: new Map([...snapshot.reboots].reverse()),
          slots: snapshot.slots.toReversed(),
          policies: snapshot.policies.toReversed(),
        },
        world.now,
      );
      const expected = world.plan();
      expect([grants, waiting, tainted, wakeAt]).toEqual([
        expected.grants,
        expected.waiting,
        expected.tainted,
        expected.wakeAt,
      ]);
    }),
    RUNS,
  );
});

test("time alone allows no grant before the coordinator's timer fires", () => {
  const timing = fc.record({
    minInterval: fc.constantFrom("0s", "10m", "3h"),
    windows: fc.constantFrom([], [{ start: "11:00", duration: "90m" }], [{ schedule: "15 * * * *", duration: "5m" }]),
  });
  fc.assert(
    fc.property(clusters(anyNode), timing, (cluster, more) => {
      const { world } = build(cluster, more);
      world.rollOut();
      world.advance(iso(Math.min(world.plan().wakeAt - 1, world.now + 30 * DAY)));
      expect(world.grant()).toEqual([]);
    }),
    RUNS,
  );
});

test("no node starves, though every other needs a new reboot the moment its turn ends", () => {
  const LONGEST_TURN = 3;
  const lengths = fc.infiniteStream(fc.integer({ min: 1, max: LONGEST_TURN }));
  fc.assert(
    fc.property(clusters(soundNode), lengths, (cluster, minutes) => {
      const { world, nodes } = build(cluster);
      const unserved = new Set(nodes.keys());
      const ends = new Map<string, number>();
      // Enough for the nodes to go one by one, each at the slowest.
      for (let minute = 0; minute < LONGEST_TURN * nodes.size && unserved.size > 0; minute++) {
        for (const name of world.grant()) {
          unserved.delete(name);
          ends.set(name, minute + minutes.next().value - 1);
        }
        world.advance("1m");
        const done = world.holders().filter((name) => ends.get(name) === minute);
        world.finish(done);
        world.request(done);
      }
      expect([...unserved]).toEqual([]);
    }),
    RUNS,
  );
});
