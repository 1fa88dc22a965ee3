import type { Key, Pod } from "../../shared/kube/objects.ts";
import { Jobs, POD_PAGE_SIZE, Pods } from "../../shared/kube/resources.ts";
import { selectorText } from "../../shared/kube/selectors.ts";
import { jobInfoOf } from "../../shared/model/cluster/job.ts";
import type { KnownJob } from "../facts/workloads.ts";
import type { WatchContext } from "./context.ts";

/** The Job controller takes it off a pod that it has counted. */
const TRACKING_FINALIZER = "batch.kubernetes.io/job-tracking";

/** Undefined for a Job that has nothing to lose. Its pods are listed only if several nodes together could fail it. */
export async function readJob({ api, nodeName }: WatchContext, key: Key): Promise<KnownJob | undefined> {
  const job = await api.get(Jobs, key);
  const info = job && jobInfoOf(job);
  const { active = 0, terminating = 0 } = job?.status ?? {};
  const selector = job?.spec?.selector;
  if (!info || !selector || info.retries <= 0 || active + terminating <= info.retries) return info;

  const elsewhere: NonNullable<KnownJob["elsewhere"]>[number][] = [];
  const note = ({ metadata, spec, status }: Pod): void => {
    if (!spec?.nodeName || !metadata.finalizers?.includes(TRACKING_FINALIZER)) return;
    elsewhere.push({ node: spec.nodeName, isEnding: !!metadata.deletionTimestamp || status?.phase === "Failed" });
  };
  const scope = {
    namespace: key.namespace,
    labelSelector: selectorText(selector),
    fieldSelector: `spec.nodeName!=${nodeName},status.phase!=Succeeded`,
    pageSize: POD_PAGE_SIZE,
  };
  await api.eachPage(Pods, scope, (page) => page.forEach(note));
  // Again after the pods, so that one which has gone meanwhile is among its failures.
  const later = await api.get(Jobs, key);
  const current = later && jobInfoOf(later);
  return current && { ...current, elsewhere };
}
