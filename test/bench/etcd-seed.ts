import { keyOf } from "../../shared/kube/objects.ts";
import type { Resource } from "../../shared/kube/resources.ts";
import { inParallel } from "../../shared/parallel.ts";
import type { Collection } from "./large-cluster.ts";

/** etcd takes 128 operations and 1.5 MiB in one transaction. */
const BATCH = 100;

/** Writes objects straight into etcd, many times faster than the API server would. That must be down meanwhile. */
export async function seedEtcd(etcdUrl: string, collections: readonly Collection[]): Promise<void> {
  for (const { resource, count, at } of collections) {
    const starts = Array.from({ length: Math.ceil(count / BATCH) }, (_, batch) => batch * BATCH);
    await inParallel(starts, async (start) => {
      const success = Array.from({ length: Math.min(BATCH, count - start) }, (_, index) => {
        const object = at(start + index);
        const stored = { ...object, metadata: { ...object.metadata, resourceVersion: undefined } };
        const key = `/registry/${folderOf(resource)}/${keyOf(object.metadata)}`;
        return { request_put: { key: btoa(key), value: Buffer.from(JSON.stringify(stored)).toString("base64") } };
      });
      const reply = await fetch(`${etcdUrl}/v3/kv/txn`, { method: "POST", body: JSON.stringify({ success }) });
      const text = await reply.text();
      if (!reply.ok) throw new Error(`etcd refused ${resource.plural}: ${text}`);
    });
  }
}

function folderOf({ apiVersion, plural }: Resource): string {
  if (apiVersion.startsWith("rota.dev/")) return `rota.dev/${plural}`;
  return plural === "nodes" ? "minions" : plural;
}
