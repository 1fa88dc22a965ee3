import type { Api } from "../../shared/kube/api.ts";
import type { Labels } from "../../shared/kube/objects.ts";
import type { Coverage } from "../../shared/model/cluster/cluster.ts";
import { inParallel } from "../../shared/parallel.ts";
import { templatedKindOf } from "../planner/pdb/exemption.ts";

export async function readTemplates(api: Api, { pdb: { namespace }, pods }: Coverage): Promise<Coverage["templates"]> {
  const oneOfEach = new Map([...pods].map((pod) => [pod.owner?.uid, pod]));
  const templates = new Map<string, Labels | null>();
  await inParallel(oneOfEach.values(), async (pod) => {
    const [kind, { owner }] = [templatedKindOf(pod), pod];
    if (!kind || !owner) return;
    const found = await api.get(kind, { namespace, name: owner.name });
    templates.set(owner.uid, found?.metadata.uid === owner.uid ? (found.spec.template?.metadata?.labels ?? {}) : null);
  });
  return templates;
}
