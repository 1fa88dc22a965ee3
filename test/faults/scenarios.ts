import { expect, type TestContext } from "vitest";
import * as names from "../../shared/api/names.ts";
import { controllerOf, type KubeObject, type Pdb, type Pod } from "../../shared/kube/objects.ts";
import { NodeReboots, Nodes, Pdbs, Pods, type Resource } from "../../shared/kube/resources.ts";
import type { Cluster } from "../rig/cluster.ts";
import { type Scenario, simulate } from "../rig/simulate.ts";

/** A turn that node "a" can take again and again. Each run checks that it ended as it should. */
export interface RepeatableTurn {
  cluster: Cluster;
  run(): Promise<void>;
  /** Writes that it has to make. Default: an eviction. */
  writes?: string[];
}

const HOOK = "example.com/ok";

function oneNode(t: TestContext, scenario: Partial<Scenario>): Promise<Cluster> {
  return simulate(t, {
    nodes: ["a"],
    machines: { proxied: true, downtime: 0 },
    coordinator: { proxied: true },
    ...scenario,
  });
}

/** Answers only the question that it has seen, as a real hook must if it is to leave no answer behind. */
function answerHooks(cluster: Cluster, nodePhases: string[]): void {
  const answered = new Set<string>();
  const answer = (resource: Resource, { metadata }: KubeObject): void => {
    if (metadata.annotations?.[HOOK] || answered.has(metadata.resourceVersion)) return;
    answered.add(metadata.resourceVersion);
    cluster.api.swap(resource, metadata, { metadata: { annotations: { [HOOK]: "true" } } }).catch(() => undefined);
  };
  cluster.mirror.onChange(() => {
    const node = cluster.node("a");
    if (node && nodePhases.includes(node.metadata.labels?.[names.PHASE] ?? "")) answer(Nodes, node);
    for (const pod of cluster.pods("web"))
      if (pod.metadata.annotations?.[names.PHASE] === "BeforeReboot") answer(Pods, pod);
  });
}

async function expectAtRest(cluster: Cluster): Promise<void> {
  await expect.poll(() => cluster.phase("a")).toBe("Idle");
  await expect.poll(() => cluster.slotHolders()).toEqual([]);
  await expect.poll(() => cluster.leftoverMarks()).toEqual([]);
  await expect.poll(() => cluster.status("a").offer).toBeUndefined();
  await expect.poll(() => cluster.serving("web")).toBe(1);
  expect(cluster.node("a")?.metadata.annotations?.[HOOK]).toBeUndefined();
}

/** Runs `begin`, and expects exactly one more turn, with this outcome and this many reboots. */
async function expectOneTurn(
  cluster: Cluster,
  begin: () => Promise<void> | void,
  outcome: string,
  reboots: number,
): Promise<void> {
  const before = { turn: cluster.status("a").history?.[0]?.id, reboots: cluster.host("a").reboots.length };
  // The coordinator would otherwise write this before the first turn only.
  await cluster.api.patch(NodeReboots, { name: "a" }, { status: { assignment: null } }, { subresource: "status" });
  await begin();
  await cluster.until("the turn has ended", () => cluster.status("a").history?.[0]?.id !== before.turn);
  if (outcome === "Aborted") await cluster.annotate("a", { [names.REBOOT_REQUESTED]: null });
  await expectAtRest(cluster);

  const [last, previous] = cluster.status("a").history ?? [];
  expect(last).toMatchObject({ outcome });
  expect(previous?.id).toBe(before.turn);
  const drained = { cordoned: true, slotHolders: ["a"], pods: [] };
  expect(cluster.host("a").reboots.slice(before.reboots)).toMatchObject(Array(reboots).fill(drained));
}

async function fullTurn(t: TestContext): Promise<RepeatableTurn> {
  const hook = [{ annotation: HOOK }];
  const cluster = await oneNode(t, { policy: { hooks: { beforeReboot: hook, afterReboot: hook } } });
  await cluster.deployment("web", { annotations: { [names.BEFORE_REBOOT_HOOKS]: HOOK } });
  answerHooks(cluster, ["BeforeReboot", "AfterReboot"]);
  let version = 5000;
  return {
    cluster,
    run: () => expectOneTurn(cluster, () => cluster.host("a").updateEngine.stage(`${++version}.0.0`), "Completed", 1),
  };
}

async function abortedTurn(t: TestContext): Promise<RepeatableTurn> {
  const hooks = { afterDrain: [{ annotation: "example.com/never", timeout: "0s" }], onAbort: [{ annotation: HOOK }] };
  const cluster = await oneNode(t, { policy: { hooks } });
  await cluster.deployment("web");
  answerHooks(cluster, ["Aborting"]);
  return { cluster, run: () => expectOneTurn(cluster, () => cluster.requestReboot("a"), "Aborted", 0) };
}

async function relaxedTurn(t: TestContext): Promise<RepeatableTurn> {
  const cluster = await oneNode(t, { policy: { pdbReaper: { mode: "Relax" } }, reaping: true });
  await cluster.deployment("web");
  const key = { namespace: "default", name: "web" };
  const essence = async (): Promise<object> => {
    const { metadata, spec } = (await cluster.api.get(Pdbs, key)) as Pdb;
    const managers = metadata.managedFields?.filter(({ subresource }) => !subresource);
    return { spec, uid: metadata.uid, annotations: metadata.annotations, labels: metadata.labels, managers };
  };
  const run = async (): Promise<void> => {
    // A new PDB each time, because each is reported only once.
    await cluster.pdb("web", { minAvailable: "100%" });
    const original = await essence();
    await expectOneTurn(cluster, () => cluster.requestReboot("a"), "Completed", 1);
    expect(await essence()).toEqual(original);
    await cluster.api.delete(Pdbs, key);
    await cluster.until("the PDB has gone", () => cluster.mirror.pdbs.items.size === 0);
  };
  return { cluster, run };
}

/** The single replica of "web" starts each run on "a", can move to "b", and must never be down. */
async function surgingTurn(
  t: TestContext,
  surge: object,
  turn: (cluster: Cluster, pod: string) => Promise<void>,
): Promise<RepeatableTurn> {
  const cluster = await oneNode(t, { policy: { drain: { surge }, taintPolicy: "Never" } });
  await cluster.deployment("web", { startOn: "a" });
  await cluster.addMachine("b", { startAgent: false, proxied: true });
  const only = (): Pod | undefined => (cluster.pods("web").length === 1 ? cluster.pods("web")[0] : undefined);
  const run = async (): Promise<void> => {
    while (only()?.spec.nodeName !== "a") {
      const { metadata } = await cluster.until("web has one pod", only);
      await cluster.api.delete(Pods, metadata);
      await cluster.until(
        "web has another",
        () => only() && only()?.metadata.uid !== metadata.uid && cluster.serving("web") === 1,
      );
    }
    const serving = cluster.record(() => cluster.serving("web"));
    await turn(cluster, only()?.metadata.name ?? "");
    await expect.poll(() => cluster.pods("web").map((pod) => controllerOf(pod)?.kind)).toEqual(["ReplicaSet"]);
    expect(serving).not.toContain(0);
  };
  return { cluster, run };
}

async function surgedTurn(t: TestContext): Promise<RepeatableTurn> {
  const repeatable = await surgingTurn(t, {}, async (cluster) => {
    cluster.behave("web", { readyAfter: 1000 });
    await expectOneTurn(cluster, () => cluster.requestReboot("a"), "Completed", 1);
    expect(cluster.status("a").history?.[0]?.surged).toMatchObject([{ deployment: "default/web" }]);
  });
  return { ...repeatable, writes: ["pods detached", "pods eviction"] };
}

async function undoneSurge(t: TestContext): Promise<RepeatableTurn> {
  const repeatable = await surgingTurn(t, { readyTimeout: "1s" }, async (cluster, pod) => {
    cluster.behave("web", { unready: true });
    cluster.behave(pod, { unready: false });
    await expectOneTurn(cluster, () => cluster.requestReboot("a"), "Aborted", 0);
    await expect.poll(() => cluster.pods("web").map(({ metadata }) => metadata.name)).toEqual([pod]);
  });
  return { ...repeatable, writes: ["pods detached", "pods reattached"] };
}

export const TURNS = {
  "a full turn": fullTurn,
  "an aborted turn": abortedTurn,
  "a turn with a relaxed PDB": relaxedTurn,
  "a turn with a surge": surgedTurn,
  "a turn whose surge is undone": undoneSurge,
};
