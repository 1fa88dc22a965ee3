/** How the operator's commands read the cluster for the planner. */
export { ClusterView, type Extras } from "./cluster-view.ts";
export { readTemplates } from "./templates.ts";
export { doubtfulPdbs, readWantedPods } from "./wanted-pods.ts";
export { assumedInfoOf, lookUpWorkload, withSharedDiscovery } from "./workload-lookup.ts";
