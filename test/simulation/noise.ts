import type { Pod } from "../../shared/kube/objects.ts";
import { ails, type Fault, type Target } from "./fault-kinds.ts";
import { appOf, isAppPod, serves } from "./model/pods.ts";

/** What goes on in any busy cluster. None of it is a reason to blame a release. */

/** Well within the soak's timeout. */
const SLOWEST_START = 5_000;

export function deploymentsIn({ workloads }: Target["world"]): string[] {
  return [...workloads.apps].flatMap(([app, { kind }]) => (kind === "Deployment" ? app : []));
}

/** One of the pods that serve and pass the test has this trouble, until it is over or the pod is replaced. */
export function afflicts(trouble: "sick" | "crashing", test: (pod: Pod, target: Target) => boolean): Fault {
  return (target) => {
    const { store, kubelets, controllers, timeline } = target.world;
    const pods = store.all("pods").filter((pod) => serves(pod) && test(pod, target));
    const uid = pods[timeline.between(0, pods.length - 1)]?.metadata.uid ?? "";
    kubelets[trouble].add(uid);
    controllers.reconcile();
    return () => kubelets[trouble].delete(uid) && controllers.reconcile();
  };
}

function briefly(longest: number, fault: Fault): Fault {
  return (target) => {
    const undo = fault(target);
    if (undo) target.world.timeline.after(Math.min(longest, target.duration), undo);
    return undefined;
  };
}

/** One that a drain moves. If a pod that stays keeps failing, its node is not well. */
function isMovable(pod: Pod, { world }: Target): boolean {
  return isAppPod(pod) && !pod.metadata.labels?.undrained && world.scenario.rules.drain === "Fail";
}

export const NOISE = {
  "a probe fails once": briefly(
    1_500,
    afflicts("sick", (pod, { machine }) => pod.spec.nodeName === machine.name),
  ),
  "probes keep flapping": (target) => {
    for (let after = 0; after < target.duration; after += 2_500)
      target.world.timeline.after(after, () => briefly(1_200, afflicts("sick", isMovable))(target));
    return undefined;
  },
  "pods start slowly": briefly(SLOWEST_START, ails("podsSlow")),
  "the Deployments are scaled down": ({ world, world: { workloads } }) => {
    for (const app of deploymentsIn(world))
      workloads.edit(app, { replicas: Math.max(0, workloads.replicasOf(app) - 1) });
    return undefined;
  },
  "a rollout is stuck on a bad template": ({ world, world: { workloads, kubelets } }) => {
    for (const app of deploymentsIn(world)) kubelets.badTemplates.add(`${app}/${workloads.rollOut(app)}`);
    return () => {
      for (const app of deploymentsIn(world)) workloads.rollOut(app);
    };
  },
  "a pod crashes on a node without the update": afflicts("crashing", (pod, { world }) => {
    const node = pod.spec.nodeName ?? "";
    const isRebooting = world.statusOf(node).turn?.phase === "Rebooting";
    return appOf(pod) !== "daemon" && !world.machines.get(node)?.runsTheUpdate && !isRebooting;
  }),
  "new pods crash beside their twins": ({ world: { kubelets, controllers } }) => {
    kubelets.sharedLocks++;
    return () => --kubelets.sharedLocks || controllers.reconcile();
  },
} satisfies Record<string, Fault>;

export function isOnlyNoisy({ bursts }: { bursts: { strikes: { fault: string }[] }[] }): boolean {
  return bursts.every(({ strikes }) => strikes.every(({ fault }) => fault in NOISE));
}
