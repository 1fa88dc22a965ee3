import type { Api } from "../../shared/kube/api.ts";
import type { Container, KubeObject, Pod, PodSpec, Quantities } from "../../shared/kube/objects.ts";
import { POD_PAGE_SIZE, Pods, resource } from "../../shared/kube/resources.ts";
import { groupBy } from "../../shared/maps.ts";
import { isLive, podInfoOf } from "../../shared/model/cluster/pod.ts";
import { amountsOf, inSchedulerUnits } from "../../shared/model/cluster/quantity.ts";
import { requestsOf } from "../../shared/model/cluster/requests.ts";
import { inParallel } from "../../shared/parallel.ts";

/** A surge needs quota for one pod more. The coordinator reads no quotas, so it finds that out only by trying. */

interface Quota extends KubeObject {
  spec?: { scopes?: string[]; scopeSelector?: object };
  status?: { hard?: Quantities; used?: Quantities };
}

const Quotas = resource<Quota>("v1", "ResourceQuota", "resourcequotas");

/** The keys of the workloads that a quota allows no further pod. */
export async function readAtQuota(api: Api, namespace: string | undefined): Promise<Set<string>> {
  const atQuota = new Set<string>();
  const byNamespace = groupBy(await api.list(Quotas, { namespace }), ({ metadata }) => metadata.namespace);
  await inParallel(byNamespace, ([namespace, quotas]) =>
    api.eachPage(Pods, { namespace, pageSize: POD_PAGE_SIZE }, (pods) => {
      for (const pod of pods) {
        const info = podInfoOf(pod);
        if (info.workload && isLive(info) && quotas.some((quota) => refusesTwin(quota, pod)))
          atQuota.add(info.workload);
      }
    }),
  );
  return atQuota;
}

/** A quota with scopes is taken to cover every pod, unless it has counted none. */
export function refusesTwin({ spec, status }: Quota, pod: Pod): boolean {
  const [requests, limits] = [requestsOf(pod.spec), requestsOf(withLimitsAsRequests(pod.spec))];
  const isScoped = Boolean(spec?.scopes?.length || spec?.scopeSelector);
  return Object.entries(status?.hard ?? {}).some(([key, most]) => {
    const name = key.replace(/^(requests\.|limits\.|count\/)/, "");
    const amountOf = (text = "0"): number => inSchedulerUnits(amountsOf({ [name]: text }))[name] ?? 0;
    const [used, more] = [amountOf(status?.used?.[key]), (key.startsWith("limits.") ? limits : requests)[name] ?? 0];
    return more > 0 && (used > 0 || !isScoped) && used + more > amountOf(most);
  });
}

function withLimitsAsRequests(spec: PodSpec): PodSpec {
  const swap = <T extends Pick<Container, "resources">>(each: T): T => ({
    ...each,
    resources: { requests: each.resources?.limits },
  });
  return { ...swap(spec), containers: spec.containers?.map(swap), initContainers: spec.initContainers?.map(swap) };
}
