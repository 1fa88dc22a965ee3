import { EVICTIONS_ACCOUNT } from "../../shared/api/names.ts";
import type { Api } from "../../shared/kube/api.ts";
import type { KubeObject, Pod } from "../../shared/kube/objects.ts";
import { Namespaces, Pods, type Resource, resource } from "../../shared/kube/resources.ts";
import { unless } from "../../shared/kube/transport.ts";
import { ADMISSION, untilAdmissionIsCurrent, untilWebhooksAreCurrent } from "./admission-probes.ts";
import { ControlPlane, type ControlPlaneOptions } from "./control-plane.ts";
import { install } from "./install.ts";
import { until } from "./wait.ts";

/** A control plane with Rota installed, for one test at a time. */
export interface Loan {
  plane: ControlPlane;
  giveBack(): Promise<void>;
}

interface Found {
  kind: Resource;
  object: KubeObject & { aggregationRule?: object };
}

interface Reusable {
  plane: ControlPlane;
  kinds: Resource[];
  /** What the install made, by UID, with the version of what a test must not change. */
  installed: Map<string, string | undefined>;
}

interface Crd extends KubeObject {
  spec: { group: string; names: { kind: string; plural: string }; versions: { name: string; served: boolean }[] };
}

const idle: Reusable[] = [];

/**
 * Starting a control plane costs more than most tests do, so a worker keeps one and wipes it between them.
 * A test gets a fresh one if it asks for options, or if the last test changed what a wipe cannot put back.
 */
export async function borrowPlane(options?: ControlPlaneOptions): Promise<Loan> {
  if (options) {
    const plane = await startInstalled(options);
    return { plane, giveBack: () => plane.stop() };
  }
  const reusable = idle.pop() ?? (await takeStock(await startInstalled({})));
  const giveBack = async (): Promise<void> => {
    if (await wipe(reusable).catch(() => false)) idle.push(reusable);
    else await reusable.plane.stop();
  };
  return { plane: reusable.plane, giveBack };
}

async function startInstalled(options: ControlPlaneOptions): Promise<ControlPlane> {
  const plane = await ControlPlane.start(options);
  try {
    await install(plane);
    return plane;
  } catch (error) {
    await plane.stop();
    throw error;
  }
}

async function takeStock(plane: ControlPlane): Promise<Reusable> {
  const table = await plane.kubectl(["api-resources", "--verbs=list,delete", "--no-headers"]);
  const kinds = table.split("\n").map((row) => {
    const cells = row.trim().split(/\s+/);
    return resource(cells.at(-3) ?? "", cells.at(-1) ?? "", cells[0] ?? "");
  });
  // Both groups serve the same Events.
  const distinct = kinds.filter(({ apiVersion }) => !apiVersion.startsWith("events."));
  const found = await listAll(plane.api, distinct);
  const installed = new Map(found.map((entry) => [entry.object.metadata.uid, versionOf(entry)]));
  return { plane, kinds: distinct, installed };
}

/** Resolves to whether the control plane is as good as new. */
async function wipe({ plane, kinds, installed }: Reusable): Promise<boolean> {
  const { api } = plane;
  if (plane.daemons.some(({ running, starts }) => !running || starts > 1)) return false;
  const found = await listAll(api, kinds);
  const versions = new Map(found.map((entry) => [entry.object.metadata.uid, versionOf(entry)]));
  if ([...installed].some(([uid, version]) => version !== undefined && versions.get(uid) !== version)) return false;

  const isAdded = ({ object }: Found): boolean => !installed.has(object.metadata.uid);
  let added = found.filter(isAdded);
  const admission = added.filter(({ kind }) => kind.apiVersion === ADMISSION);
  const crds = added.filter(({ kind }) => kind.kind === "CustomResourceDefinition");
  if (admission.length + crds.length > 0) {
    await removeAdmission(plane, admission);
    await Promise.all(crds.map((crd) => removeCrd(api, crd)));
    added = (await listAll(api, kinds)).filter(isAdded);
  }
  const last = new Set([Pods.plural, Namespaces.plural]);
  await Promise.all(added.filter(({ kind }) => !last.has(kind.plural)).map((entry) => remove(api, entry)));

  // Controllers make and bind pods until they have heard of those deletions.
  let cleanLooks = 0;
  const podsAreGone = async (): Promise<boolean> => {
    const stale = (await api.list(Pods)).filter((pod) => !isWaitingCoordinator(pod));
    await Promise.all(stale.map((object) => remove(api, { kind: Pods, object })));
    cleanLooks = stale.length === 0 ? cleanLooks + 1 : 0;
    return cleanLooks === 2;
  };
  await until("the last test's pods are gone", podsAreGone, { interval: 50, timeout: 20_000 });
  await Promise.all(added.filter(({ kind }) => kind.plural === Namespaces.plural).map((entry) => remove(api, entry)));
  return true;
}

/** These go first, because they may refuse the rest of the wipe. */
async function removeAdmission(plane: ControlPlane, entries: Found[]): Promise<void> {
  await Promise.all(entries.map((entry) => remove(plane.api, entry)));
  const kinds = [...new Set(entries.map(({ kind }) => kind))];
  const webhooks = kinds.filter(({ kind }) => kind.endsWith("WebhookConfiguration"));
  for (const kind of webhooks) await untilWebhooksAreCurrent(plane, kind);
  if (kinds.length > webhooks.length) await untilAdmissionIsCurrent(plane);
}

async function removeCrd(api: Api, crd: Found): Promise<void> {
  const { group, names, versions } = (crd.object as Crd).spec;
  const kind = resource(`${group}/${versions.find(({ served }) => served)?.name}`, names.kind, names.plural);
  await Promise.all((await listAll(api, [kind])).map((entry) => remove(api, entry)));
  await remove(api, crd);
  const isGone = async (): Promise<boolean> =>
    !(await api.get(crd.kind, crd.object.metadata)) && !(await api.discover(kind.apiVersion, kind.kind));
  await until(`${kind.kind} is no longer served`, isGone, { interval: 50, timeout: 20_000 });
}

function isWaitingCoordinator({ metadata, spec }: Pod): boolean {
  return metadata.name.startsWith("rota-coordinator-") && !spec.nodeName;
}

async function listAll(api: Api, kinds: Resource[]): Promise<Found[]> {
  const lists = kinds.map(async (kind) => (await api.list(kind)).map((object) => ({ kind, object })));
  return (await Promise.all(lists)).flat();
}

/** Undefined for what Kubernetes changes by itself. */
function versionOf({ kind, object }: Found): string | undefined {
  if (kind.plural === Namespaces.plural) return JSON.stringify([object.metadata.labels, object.metadata.annotations]);
  // Its list is the coordinator's to change, but it must still be there.
  if (object.metadata.name === EVICTIONS_ACCOUNT) return "present";
  const isConfiguration = /^(rbac|admissionregistration|apiextensions|apps)\b/.test(kind.apiVersion);
  if (!isConfiguration || object.aggregationRule) return undefined;
  return String(object.metadata.generation ?? object.metadata.resourceVersion);
}

async function remove(api: Api, { kind, object: { metadata } }: Found): Promise<void> {
  if (metadata.finalizers?.length) await unless(api.patch(kind, metadata, { metadata: { finalizers: null } }), 404);
  await api.delete(kind, metadata, { gracePeriodSeconds: 0 });
  if (kind.plural !== Namespaces.plural) return;
  // It is empty already, and the namespace controller would take 5 s to look.
  const terminating = await api.get(Namespaces, metadata);
  const finalized = terminating && { ...terminating, spec: {} };
  if (finalized) await unless(api.replace(Namespaces, finalized, { subresource: "finalize" }), 404);
}
