import { because } from "../../../shared/api/causes.ts";
import type { Blocker } from "../../../shared/api/reasons.ts";
import { keyOf } from "../../../shared/kube/objects.ts";
import type { PodInfo } from "../../../shared/model/cluster/pod.ts";
import { rivalNameOf } from "../../../shared/model/cluster/rivals.ts";

export function rivalBlocker(pod: PodInfo): Blocker {
  return {
    ...because("RivalPod"),
    subject: `pod/${keyOf(pod)}`,
    message: `${rivalNameOf(pod)} is still running, as pod ${keyOf(pod)}, and may reboot this node too.`,
    unblockedBy: "Uninstall it.",
  };
}
