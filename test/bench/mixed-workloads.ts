import type { Impact } from "../../cli/impact/causes.ts";
import type { Cluster } from "../rig/cluster.ts";
import { barePod, deployment, type Manifest, type PdbOptions } from "../rig/workloads.ts";

export interface Service {
  name: string;
  replicas: number;
  /** A StatefulSet whose members have local disks. Otherwise it is a Deployment. */
  isDatabase?: boolean;
  recreates?: boolean;
  pdb?: PdbOptions;
  /** What each pod requests, if that is more than next to nothing. */
  cpus?: number;
  /** A database's nodes, if they are not `NODES`. */
  disks?: string[];
}

/** In milliseconds, from a pod's start until it is Ready. */
export interface StartTimes {
  replica: number;
  member: number;
}

export const NODES = ["node-0", "node-1", "node-2"];
/** No eviction can pass its PDB, unless a second pod comes first. */
export const GUARDED_SINGLE = "single-pdb";
export const SERVICES: Service[] = [
  { name: "single", replicas: 1 },
  { name: GUARDED_SINGLE, replicas: 1, pdb: { minAvailable: 1 } },
  { name: "single-recreate", replicas: 1, recreates: true },
  { name: "pair", replicas: 2 },
  { name: "pair-pdb", replicas: 2, pdb: { maxUnavailable: 1 } },
  { name: "db", replicas: NODES.length, isDatabase: true },
  { name: "db-pdb", replicas: NODES.length, isDatabase: true, pdb: { maxUnavailable: 1 } },
];
/** A Job that always has more to do, with as many pods at once as there are nodes. */
export const BATCH = "batch";

/** Returns once everything serves. Only the pods that start after that are slow. */
export async function deployMixedWorkloads(
  cluster: Cluster,
  startTimes: StartTimes,
  services = SERVICES,
): Promise<void> {
  // Databases come first, while their own nodes have room.
  for (const isFirst of [true, false])
    await Promise.all(
      services.filter(({ isDatabase = false }) => isDatabase === isFirst).map((service) => deploy(cluster, service)),
    );
  await cluster.create(batchJob());
  await cluster.until("the Job runs", () => cluster.serving(BATCH) === NODES.length);
  for (const { name, isDatabase } of services)
    cluster.behave(name, { readyAfter: isDatabase ? startTimes.member : startTimes.replica });
}

export async function untilFullStrength(cluster: Cluster): Promise<void> {
  await cluster.until("every workload is at full strength", () =>
    SERVICES.every(({ name, replicas }) => cluster.serving(name) === replicas),
  );
}

/** What `rota impact` says of each workload, by name. */
export async function predictions(cluster: Cluster): Promise<Record<string, Impact>> {
  const { exitCode, stdout, stderr } = await cluster.rota("impact", "--workloads-in", "default", "-o", "json");
  if (exitCode !== 0) throw new Error(`rota impact failed: ${stderr}`);
  const { workloads } = JSON.parse(stdout) as { workloads: { name: string; impact: Impact }[] };
  return Object.fromEntries(workloads.map(({ name, impact }) => [name, impact]));
}

async function deploy(cluster: Cluster, service: Service): Promise<void> {
  const { name, replicas, isDatabase, recreates, pdb, cpus, disks = NODES } = service;
  const cpu = cpus?.toString();
  if (isDatabase) await cluster.statefulSet(name, { localDisks: disks, cpu });
  else if (recreates) await deployRecreating(cluster, name, replicas, cpu);
  else await cluster.deployment(name, { replicas, cpu });
  if (pdb) await cluster.pdb(name, pdb);
}

async function deployRecreating(cluster: Cluster, name: string, replicas: number, cpu?: string): Promise<void> {
  const manifest = deployment(name, { replicas, cpu });
  await cluster.create({ ...manifest, spec: { ...(manifest.spec as object), strategy: { type: "Recreate" } } });
  await cluster.until(`${name} serves`, () => cluster.serving(name) === replicas);
}

function batchJob(): Manifest {
  const { spec } = barePod(BATCH, { spec: { restartPolicy: "Never" } });
  const template = { metadata: { labels: { app: BATCH } }, spec };
  return {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name: BATCH, namespace: "default" },
    spec: { template, parallelism: NODES.length, completions: 10_000, backoffLimit: 10_000 },
  };
}
