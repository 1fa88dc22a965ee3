import { relaxationOf, restorePdb, taintPatch } from "../../coordinator/planner/index.ts";
import { attributed, staleAttributions } from "../../shared/api/attribution.ts";
import { leaderOf } from "../../shared/api/leader.ts";
import {
  LEADER_LEASE,
  OUTBOX_LEASE_PREFIX,
  PHASE,
  REBOOT_REQUESTED,
  STATE_CONFIG_MAP,
  STATUS_REFUSED,
} from "../../shared/api/names.ts";
import type { NodeReboot } from "../../shared/api/node-reboot.ts";
import { PHASE_RULES } from "../../shared/api/phases.ts";
import { slotOf, slotsOf } from "../../shared/api/slot.ts";
import { messageOf, UserError } from "../../shared/errors.ts";
import type { Api, Patch } from "../../shared/kube/api.ts";
import { named } from "../../shared/kube/cache.ts";
import { type KubeObject, keyOf, type Lease, type Node, type Pod } from "../../shared/kube/objects.ts";
import { ConfigMaps, Leases, NodeReboots, Nodes, Pdbs, Pods, type Resource } from "../../shared/kube/resources.ts";
import { unless } from "../../shared/kube/transport.ts";
import { detachmentOf } from "../../shared/marks/detached.ts";
import { fluoRemovalPatch } from "../../shared/marks/fluo.ts";
import { disownCordonPatch, marksPatch } from "../../shared/marks/node.ts";
import { askPatch } from "../../shared/marks/pod.ts";
import { settleStray } from "../../shared/marks/stray-pods.ts";
import { listOf } from "../../shared/text.ts";
import { counted } from "../output.ts";
import { readLeaderLease, type Session } from "../session.ts";
import { type Change, nothingToDo, runChange, type WriteFlags } from "./change.ts";
import { addPause } from "./pause.ts";
import type { Progress } from "./progress.ts";
import { freeingStep, freeSlot } from "./release.ts";
import { isOwnRequest } from "./request-value.ts";

interface Chore {
  step: string;
  plan(progress: Progress): () => Promise<void>;
}

/** A leader renews its Lease within this time, or a standby takes it over. */
const SIGN_OF_LIFE = 12_000;
const STILL_RUNNING =
  "Rota is still running, so it is paused and keeps its records. Uninstall it and run this again, or: rota resume";
const LEFT_CORDONED = "Someone may have a machine in maintenance open. When they are done, run: kubectl uncordon NODE";
const NODE_PATCHES: ((node: Node) => Patch | undefined)[] = [
  (node) => marksPatch(node),
  fluoRemovalPatch,
  ({ metadata }) =>
    metadata.annotations?.[STATUS_REFUSED] === undefined
      ? undefined
      : { metadata: { annotations: { [STATUS_REFUSED]: null } } },
  ({ spec }) => taintPatch(spec?.taints, false),
  ({ metadata }) =>
    isOwnRequest(metadata.annotations?.[REBOOT_REQUESTED])
      ? { metadata: { annotations: attributed(REBOOT_REQUESTED) } }
      : undefined,
  ({ metadata }) => {
    const annotations = staleAttributions(metadata.annotations);
    return annotations && { metadata: { annotations } };
  },
];

export function cleanup(flags: WriteFlags): Promise<void> {
  return runChange(flags, prepare);
}

async function prepare(session: Session): Promise<Change> {
  const { api, namespace } = session;
  const [nodes, leases, isRunning] = await Promise.all([
    api.list(Nodes),
    api.list(Leases, { namespace }),
    isCoordinatorRunning(session),
    refuseOtherNamespace(session),
  ]);
  const held = slotsOf(leases).filter(({ holder }) => holder);
  const open = nodes.filter((node) => node.metadata.labels?.[PHASE] === "Maintenance" && disownCordonPatch(node));
  // The slots go before the marks: an agent that is still alive must not reboot a node that has been uncordoned (G2).
  const safeguards: Chore[] = [
    ...(isRunning
      ? [singleChore("pause every policy", STATE_CONFIG_MAP, () => addPause(session, { reason: "rota cleanup" }))]
      : []),
    ...choreFor("leave cordoned, for maintenance,", "node", open, (node) => api.update(Nodes, node, disownCordonPatch)),
    ...held.map((slot) => singleChore(freeingStep(slot), slot.name, () => freeSlot(session, slot))),
  ];
  const tidying = [...(await markChores(api, nodes)), ...(isRunning ? [] : await recordChores(session, nodes, leases))];
  const pending = [...safeguards, ...tidying];
  if (pending.length === 0) return nothingToDo("Rota has left nothing to clean up.");
  return {
    steps: pending.map(({ step }) => step),
    warnings: [...(open.length > 0 ? [LEFT_CORDONED] : []), ...(isRunning ? [STILL_RUNNING] : [])],
    apply: async (progress) => {
      const [first = [], then = []] = [safeguards, tidying].map((some) => some.map(({ plan }) => plan(progress)));
      for (const run of first) await run();
      // One object that refuses its patch must not keep all the others marked.
      const failures: string[] = [];
      for (const run of then) await run().catch((error) => failures.push(messageOf(error)));
      if (failures.length > 0) throw new UserError(`${failures.join(" ")} Run it again for what is left.`);
    },
  };
}

/** With the wrong namespace this would see no slot to free, and take the cordons from under running turns. */
async function refuseOtherNamespace({ api, namespace }: Session): Promise<void> {
  const leaders = (await unless(api.list(Leases, named(LEADER_LEASE)), 403)) ?? [];
  const homes = leaders.map(({ metadata }) => metadata.namespace);
  if (homes.length === 0 || homes.includes(namespace)) return;
  throw new UserError(`Rota is installed in the namespace ${homes[0]}, not in ${namespace}. Pass: -n ${homes[0]}`);
}

/** A coordinator that was just stopped still has its name on the Lease, so only a renewal counts. */
async function isCoordinatorRunning(session: Session): Promise<boolean> {
  const { clock } = session;
  const first = await readLeaderLease(session);
  const end = clock.now() + (leaderOf(first, clock.now()) ? SIGN_OF_LIFE : 0);
  while (clock.now() < end) {
    await clock.sleep(250, new AbortController().signal);
    if ((await readLeaderLease(session))?.spec?.renewTime !== first?.spec?.renewTime) return true;
  }
  return false;
}

async function markChores(api: Api, nodes: Node[]): Promise<Chore[]> {
  const marked = nodes.filter((node) => NODE_PATCHES.some((patchOf) => patchOf(node)));
  const isMarked = (pod: Pod): unknown => askPatch(pod) ?? detachmentOf(pod);
  const [pods, pdbs] = await Promise.all([find(api, Pods, isMarked), find(api, Pdbs, relaxationOf)]);
  const [asked, detached] = [pods.filter((pod) => askPatch(pod)), pods.filter(detachmentOf)];
  return [
    ...choreFor("take Rota's cordons, taints, labels and annotations off", "node", marked, async ({ metadata }) => {
      let node = await api.get(Nodes, metadata);
      for (const patchOf of NODE_PATCHES) node &&= await api.update(Nodes, node, patchOf);
    }),
    ...choreFor("take hook questions and answers off", "pod", asked, (pod) =>
      api.update(Pods, pod, (current) => askPatch(current)),
    ),
    ...choreFor(
      "give back to their Deployments, or evict if those do not need them,",
      "detached pod",
      detached,
      (pod) => settleStray(api, pod.metadata, detachmentOf(pod)?.turn ?? ""),
    ),
    ...choreFor("restore", "relaxed PDB", pdbs, (pdb) => restorePdb(api, pdb)),
  ];
}

/** What a later installation would otherwise take up: a dead turn, an old pause. */
async function recordChores({ api, namespace }: Session, nodes: Node[], leases: Lease[]): Promise<Chore[]> {
  const requests = new Map(nodes.map(({ metadata }) => [metadata.name, metadata.annotations?.[REBOOT_REQUESTED]]));
  const servedOf = (reboot: NodeReboot): string | undefined =>
    servedRequest(reboot, requests.get(reboot.metadata.name));
  const reboots = (await unless(api.list(NodeReboots), 404)) ?? [];
  const spent = reboots.filter((reboot) => !servedOf(reboot));
  const kept = reboots.filter((reboot) => servedOf(reboot) && reboot.status?.host);
  const isCoordinators = (name: string): boolean => name === LEADER_LEASE || name.startsWith(OUTBOX_LEASE_PREFIX);
  const ours = leases.filter((lease) => slotOf(lease) || isCoordinators(lease.metadata.name));
  const state = await api.get(ConfigMaps, { namespace, name: STATE_CONFIG_MAP });
  return [
    ...choreFor("delete", "NodeReboot", spent, ({ metadata }) => api.delete(NodeReboots, metadata)),
    ...choreFor(`keep only the served ${REBOOT_REQUESTED} value in`, "NodeReboot", kept, (reboot) => {
      const cleared = Object.fromEntries(Object.keys(reboot.status ?? {}).map((field) => [field, null]));
      const status = { ...cleared, servedRequest: servedOf(reboot) };
      return unless(api.patch(NodeReboots, reboot.metadata, { status }, { subresource: "status" }), 404);
    }),
    ...choreFor("delete", "Lease", ours, ({ metadata }) => api.delete(Leases, metadata)),
    ...choreFor("delete every pause and halt, with", "ConfigMap", state ? [state] : [], ({ metadata }) =>
      api.delete(ConfigMaps, metadata),
    ),
  ];
}

/** A request that someone else owns stays on the Node, so forgetting that it was served would reboot the node again. */
function servedRequest({ status }: NodeReboot, asked: string | undefined): string | undefined {
  if (!asked || isOwnRequest(asked)) return undefined;
  const { turn } = status ?? {};
  const served = (turn && PHASE_RULES[turn.phase].mayHaveRebooted ? turn.request : undefined) ?? status?.servedRequest;
  return served && asked.startsWith(served) ? served : undefined;
}

function choreFor<T extends KubeObject>(
  action: string,
  noun: string,
  objects: T[],
  work: (object: T) => Promise<unknown>,
): Chore[] {
  if (objects.length === 0) return [];
  const names = listOf(objects.map(({ metadata }) => keyOf(metadata)));
  const all = `${action} ${counted(objects.length, noun)}`;
  const nameOf = ({ metadata }: T): string => keyOf(metadata);
  return [{ step: `${all}: ${names}`, plan: (progress) => progress.plan(all, objects, nameOf, work) }];
}

function singleChore(step: string, name: string, work: () => Promise<unknown>): Chore {
  return { step, plan: (progress) => progress.plan(step, [name], String, work) };
}

/** Page by page, because all of a large cluster's pods would not fit in the uninstall Job's memory. */
async function find<T extends KubeObject>(
  api: Api,
  resource: Resource<T>,
  wanted: (object: T) => unknown,
): Promise<T[]> {
  const found: T[] = [];
  await api.eachPage(resource, {}, (objects) => found.push(...objects.filter(wanted)));
  return found;
}
