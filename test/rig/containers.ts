import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { V1Container, V1PodSpec } from "@kubernetes/client-node";
import type { TestContext } from "vitest";
import type { Pod } from "../../shared/kube/objects.ts";
import { ServiceAccounts } from "../../shared/kube/resources.ts";
import { binary } from "./binaries.ts";
import type { Cluster } from "./cluster.ts";
import { Daemon } from "./daemon.ts";
import { removeFolder, tempFolder } from "./janitor.ts";

/**
 * The simulated kubelet runs no containers. This runs one container's real command for each of an app's pods, for as
 * long as the pod runs, with its environment, its downward API files and a token of its own service account.
 */
export function runContainers(t: TestContext, cluster: Cluster, app: string, name: string): { log(): string } {
  const folder = tempFolder("containers");
  const started = new Map<string, Promise<Daemon | undefined>>();
  const daemons: Daemon[] = [];

  const start = async (pod: Pod, root: string): Promise<Daemon> => {
    const { command = [], env = [], volumeMounts = [] } = containerOf(pod, name);
    const rooted = (text: string): string =>
      volumeMounts.reduce((result, { mountPath }) => result.replaceAll(mountPath, root + mountPath), text);
    const daemon = new Daemon(pod.metadata.name, command.map(rooted), {
      ...Object.fromEntries(env.map((v) => [v.name, v.value ?? fieldOf(pod, v.valueFrom?.fieldRef?.fieldPath)])),
      PATH: `${dirname(await binary("kubectl"))}:${process.env.PATH}`,
      HOME: folder,
      KUBECONFIG: cluster.plane.writeKubeconfig(pod.metadata.uid, { token: await tokenOf(cluster, pod) }),
    });
    daemons.push(daemon);
    return daemon.start();
  };

  const sync = (): void => {
    const pods = cluster.pods(app).filter(({ metadata }) => !metadata.deletionTimestamp);
    const runs = cluster.hosts.flatMap((host) => host.runs);
    const live = new Set<string>();
    for (const pod of pods) {
      const id = runs.find((run) => run.pod.metadata.uid === pod.metadata.uid)?.id;
      if (!id) continue;
      live.add(id);
      writeDownwardFiles(pod, containerOf(pod, name), join(folder, id));
      // Its token is refused if the pod has gone meanwhile.
      if (!started.has(id))
        started.set(
          id,
          start(pod, join(folder, id)).catch(() => undefined),
        );
    }
    for (const [id, starting] of started) if (!live.has(id)) void starting.then((daemon) => daemon?.kill());
  };

  const log = (): string => daemons.map((daemon) => daemon.log).join("");
  const stopListening = cluster.mirror.onChange(sync);
  t.onTestFinished(async ({ task }) => {
    stopListening();
    await Promise.all([...started.values()].map(async (starting) => (await starting)?.kill()));
    if (task.result?.state === "fail") console.log(`===== ${app} =====\n${log()}`);
    await removeFolder(folder);
  });
  sync();
  return { log };
}

function containerOf(pod: Pod, name: string): V1Container {
  const container = (pod.spec as V1PodSpec).containers.find((each) => each.name === name);
  if (!container) throw new Error(`Pod ${pod.metadata.name} has no container "${name}".`);
  return container;
}

async function tokenOf({ api }: Cluster, { metadata, spec }: Pod): Promise<string> {
  const account = { name: (spec as V1PodSpec).serviceAccountName ?? "default", namespace: metadata.namespace };
  const boundObjectRef = { apiVersion: "v1", kind: "Pod", name: metadata.name, uid: metadata.uid };
  const request = { apiVersion: "authentication.k8s.io/v1", kind: "TokenRequest", spec: { boundObjectRef } };
  return (await api.post<{ status: { token: string } }>(ServiceAccounts, account, "token", request)).status.token;
}

function writeDownwardFiles(pod: Pod, { volumeMounts = [] }: V1Container, root: string): void {
  for (const { name, mountPath } of volumeMounts) {
    const volume = (pod.spec as V1PodSpec).volumes?.find((each) => each.name === name);
    for (const { path, fieldRef } of volume?.downwardAPI?.items ?? []) {
      const file = join(root, mountPath, path);
      mkdirSync(dirname(file), { recursive: true });
      // Like the kubelet's, so that a reader never sees half a write.
      writeFileSync(`${file}.next`, fieldOf(pod, fieldRef?.fieldPath));
      renameSync(`${file}.next`, file);
    }
  }
}

function fieldOf({ metadata, spec }: Pod, path = ""): string {
  const annotation = /^metadata\.annotations\['(.+)'\]$/.exec(path)?.[1];
  if (annotation) return metadata.annotations?.[annotation] ?? "";
  const fields: Record<string, string | undefined> = {
    "metadata.name": metadata.name,
    "metadata.namespace": metadata.namespace,
    "spec.nodeName": spec.nodeName,
  };
  return fields[path] ?? "";
}
