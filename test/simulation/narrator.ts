import type { KubeObject } from "../../shared/kube/objects.ts";
import { DETACHED, isReady } from "./model/pods.ts";
import { HOOK_KEYS, PHASE_LABEL } from "./model/policies.ts";
import type { Change } from "./model/store.ts";
import type { World } from "./model/world.ts";

/** Puts each change that a reader would care about into the trace. */
export function narrate(world: World): void {
  const { store, timeline } = world;
  const tell =
    <T extends KubeObject>(kind: string, describe: (object: T) => unknown[]) =>
    ({ name, before, after, by }: Change<T>) => {
      const [was, is] = [before, after].map((object) =>
        object ? describe(object).filter(Boolean).join(", ") : "deleted",
      );
      if (was !== is) timeline.note(by.name, `${kind} ${name}: ${is}`);
    };
  store.onChange(
    "leases",
    tell("Lease", ({ metadata, spec }) => [
      spec?.holderIdentity || `free (${metadata.annotations?.["rota.dev/outcome"]})`,
      metadata.labels?.[PHASE_LABEL],
    ]),
  );
  store.onChange(
    "nodes",
    tell("Node", (node) => [
      isReady(node) ? "Ready" : "NotReady",
      node.status?.nodeInfo?.bootID,
      `${node.metadata.labels?.pool}/${node.metadata.labels?.zone}`,
      node.spec?.unschedulable && "cordoned",
      node.metadata.labels?.[PHASE_LABEL],
      ...Object.values(HOOK_KEYS).map((key = "") => {
        const answer = node.metadata.annotations?.[key];
        return answer && `${key}=${answer}`;
      }),
    ]),
  );
  store.onChange(
    "nodereboots",
    tell("NodeReboot", ({ status = {} }) => [
      status.phase ?? "empty",
      status.waitingFor,
      status.turn?.outcome,
      status.turn?.stalled && "stalled",
      status.turn?.detail ?? status.turn?.abort?.message,
    ]),
  );
  store.onChange(
    "pods",
    tell("Pod", (pod) => [
      pod.spec.nodeName ?? "unscheduled",
      pod.metadata.annotations?.[DETACHED] && "detached",
      pod.metadata.deletionTimestamp ? "terminating" : isReady(pod) ? "Ready" : "not Ready",
    ]),
  );
  store.onChange(
    "configmaps",
    tell("ConfigMap", ({ data }) => [JSON.stringify(JSON.parse(data?.["state.json"] ?? "{}"))]),
  );
}
