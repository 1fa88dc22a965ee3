import { COORDINATOR_LABELS, KARPENTER_KEEP, SAFE_TO_EVICT, SPARE, SPARE_FOR, STANDS_FOR } from "../api/names.ts";
import type { Api } from "../kube/api.ts";
import type { Key, Labels, Pod, PodSpec, Quantities } from "../kube/objects.ts";
import { Pods } from "../kube/resources.ts";
import { unless } from "../kube/transport.ts";

/** What the chart and its admission policy have fixed. */
export interface PlaceholderSettings {
  namespace: string;
  image: string;
}

/** What a scheduler and an autoscaler are asked for. */
export interface Demand extends Pick<PodSpec, "nodeSelector" | "affinity" | "tolerations"> {
  requests: Quantities;
}

interface Placeholder {
  metadata: Key & { labels: Labels; annotations: Labels };
  spec: { containers: Record<string, unknown>[]; [field: string]: unknown };
}

/** For any other resource, the API server wants a limit that equals the request. */
const OVERCOMMITTED = ["cpu", "memory", "ephemeral-storage"];

/** Its name follows from the pod that it stands for, so a write that is repeated makes no second one (G6). */
export function placeholderFor(
  pod: { uid: string; node: string },
  { requests, ...placement }: Demand,
  { namespace, image }: PlaceholderSettings,
): Placeholder {
  const limits = Object.fromEntries(Object.entries(requests).filter(([name]) => !OVERCOMMITTED.includes(name)));
  const confined = { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } };
  const user = { runAsNonRoot: true, runAsUser: 65535, runAsGroup: 65535 };
  return {
    metadata: {
      namespace,
      name: `spare-${pod.uid}`,
      labels: { ...COORDINATOR_LABELS, "app.kubernetes.io/component": "placeholder", [STANDS_FOR]: pod.uid },
      // To an autoscaler, the new node would otherwise look as good as empty.
      annotations: { [SPARE_FOR]: pod.node, [SAFE_TO_EVICT]: "false", [KARPENTER_KEEP]: "true" },
    },
    spec: {
      ...placement,
      priorityClassName: SPARE,
      serviceAccountName: SPARE,
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      terminationGracePeriodSeconds: 0,
      securityContext: { ...user, seccompProfile: { type: "RuntimeDefault" } },
      containers: [{ name: "pause", image, resources: { requests, limits }, securityContext: confined }],
    },
  };
}

export function isPlaceholder({ metadata, spec }: Pod): boolean {
  const { labels = {}, annotations = {} } = metadata;
  return (spec.priority ?? 0) < 0 && SPARE_FOR in annotations && STANDS_FOR in labels;
}

/** A conflict means that it is gone, and another has its name. */
export async function deletePlaceholder(api: Api, pod: Key & { uid: string }): Promise<void> {
  await unless(api.delete(Pods, pod, { preconditions: { uid: pod.uid } }), 409);
}
