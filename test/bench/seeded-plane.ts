import type { Api } from "../../shared/kube/api.ts";
import { Nodes } from "../../shared/kube/resources.ts";
import { inParallel } from "../../shared/parallel.ts";
import type { ControlPlane } from "../rig/control-plane.ts";
import { until } from "../rig/wait.ts";
import { seedEtcd } from "./etcd-seed.ts";
import { timed } from "./figure.ts";
import type { Collection } from "./large-cluster.ts";
import { withPlane } from "./setup.ts";

export const PATIENCE = { timeout: 600_000, interval: 100 };
const OPTIONS = { apiServerOnly: true, flags: { etcd: [`--quota-backend-bytes=${8 * 2 ** 30}`] } };

/** A real API server that holds these objects, with no controllers. */
export function withSeededPlane<T>(
  collections: readonly Collection[],
  use: (plane: ControlPlane) => Promise<T>,
): Promise<T> {
  return withPlane(OPTIONS, async (plane) => {
    await seed(plane, collections);
    return use(plane);
  });
}

/** All kinds at once, parsed and dropped. */
export function timeListing(api: Api, collections: readonly Collection[]): Promise<number> {
  return timed(() => Promise.all(collections.map(({ resource }) => api.eachPage(resource, {}, () => undefined))));
}

async function seed(plane: ControlPlane, collections: readonly Collection[]): Promise<void> {
  // The rig lets the API server's heap grow fourfold, which these pods would not leave room for.
  plane.apiServer.env = { GOGC: "100" };
  await plane.restart("apiServer", () => seedEtcd(plane.etcdUrl, collections));
  // A list "from any version" is served by the watch cache, so it fails until that has filled.
  for (const { resource } of collections) {
    const group = resource.apiVersion === "v1" ? "api" : "apis";
    const path = `/${group}/${resource.apiVersion}/${resource.plural}?resourceVersion=0&labelSelector=none`;
    await until(
      `${resource.plural} are cached`,
      () => plane.kubectl(["get", "--raw", path]).catch(() => false),
      PATIENCE,
    );
  }
  // Any write has the API server store a Node as protobuf, as it would have. Decoding JSON would slow every grant.
  await inParallel(await plane.api.table(Nodes), ({ Name }) => plane.api.patch(Nodes, { name: String(Name) }, {}));
}
