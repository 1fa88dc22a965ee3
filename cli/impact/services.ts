import type { WorstMoment } from "../../coordinator/planner/index.ts";
import { TEMPLATE_HASH } from "../../shared/api/names.ts";
import type { Api } from "../../shared/kube/api.ts";
import type { KubeObject, Labels } from "../../shared/kube/objects.ts";
import { resource } from "../../shared/kube/resources.ts";
import { matches } from "../../shared/kube/selectors.ts";
import type { Cluster } from "../../shared/model/cluster/cluster.ts";
import type { Finding } from "./causes.ts";

/** A surge takes `pod-template-hash` off its pod, and so takes the pod out of a Service that selects on that label. */

export interface HashService {
  namespace: string;
  name: string;
  selector: Labels;
}

const Services = resource<KubeObject & { spec?: { selector?: Labels } }>("v1", "Service", "services");

/** `kubectl expose` makes one from a pod or a ReplicaSet. */
export async function readHashServices(api: Api, scope: string | undefined): Promise<HashService[]> {
  const services = await api.list(Services, { namespace: scope });
  return services.flatMap(({ metadata: { namespace = "", name }, spec: { selector = {} } = {} }) =>
    TEMPLATE_HASH in selector ? { namespace, name, selector } : [],
  );
}

export function serviceFindings(
  { moves, lost }: WorstMoment,
  ready: number,
  cluster: Cluster,
  services: readonly HashService[],
): Finding[] {
  const surged = moves.filter(({ way }) => way === "Surge").map(({ pod }) => pod);
  return services.flatMap(({ namespace, name, selector }): Finding | [] => {
    const pod = surged.find((it) => it.namespace === namespace && matches({ matchLabels: selector }, it.labels));
    if (!pod) return [];
    const left = Math.max(0, ready - lost - (cluster.workloadOf(pod)?.info?.maxSurge ?? 1));
    return {
      impact: left === 0 ? "Outage" : "Reduced",
      reason: "ServiceSelectsHash",
      detail: `The pods behind Service ${name} may fall from ${ready} to ${left}.`,
      fix: `Select on the app's own labels: kubectl patch -n ${namespace} service/${name} -p '{"spec":{"selector":{"${TEMPLATE_HASH}":null}}}'`,
    };
  });
}
