import { whoAndWhy } from "../../shared/api/attribution.ts";
import type { Turn } from "../../shared/api/node-reboot.ts";
import { safetyOf } from "../../shared/api/turn.ts";
import type { Notice } from "../../shared/kube/events.ts";
import { keyOf, type Node } from "../../shared/kube/objects.ts";
import { Nodes, Pods, resource } from "../../shared/kube/resources.ts";
import { listOf } from "../../shared/text.ts";

type Story = [type: Notice["type"], reason: Notice["reason"], message: string];

/** The Events for where a turn has got to. The recorder sends each once. */
export function turnNotices(turn: Turn, { metadata }: Node): Notice[] {
  const story = storyOf(turn);
  if (!story) return [];
  const [type, reason, message] = story;
  const own: Notice = {
    resource: Nodes,
    object: metadata,
    type,
    reason,
    message,
    occasion: `${turn.id} ${turn.phase}`,
  };
  return turn.phase === "Draining" ? [own, ...displacedNotices(turn, metadata.name)] : [own];
}

/** For each workload's owner, who may have no right to look at nodes. A pod of no recorded workload gets its own. */
function displacedNotices({ id, baseline, drain, maintenance }: Turn, node: string): Notice[] {
  const left = new Map(drain?.targets.map((target) => [target.name, target]));
  const notice = (on: Pick<Notice, "resource" | "object">, pods: string): Notice => {
    const message = `Node ${node} is being drained for ${maintenance ? "maintenance" : "a reboot"}, so ${pods} to leave it. To see what such a move costs, run: rota impact`;
    return { ...on, type: "Normal", reason: "Displaced", message, occasion: id };
  };
  const workloads = (baseline?.workloads ?? []).flatMap((workload) => {
    const pods = workload.pods.filter((name) => left.delete(keyOf({ namespace: workload.namespace, name })));
    const on = { resource: resource(workload.apiVersion, workload.kind, ""), object: workload };
    return pods.length > 0 ? notice(on, `${listOf(pods)} ${pods.length === 1 ? "has" : "have"}`) : [];
  });
  const others = [...left.values()].map(({ name: key, uid }) => {
    const [namespace, name = ""] = key.split("/");
    return notice({ resource: Pods, object: { namespace, name, uid } }, "this pod has");
  });
  return [...workloads, ...others];
}

function storyOf(turn: Turn): Story | undefined {
  const { phase, outcome, stalled, detail, abort, slot, policy, targetVersion, fromVersion, maintenance } = turn;
  if (outcome === "Completed")
    return [
      "Normal",
      "TurnCompleted",
      `${maintenance ? "Back from maintenance" : "Rebooted"}, and its turn is complete.`,
    ];
  if (outcome === "RolledBack")
    return ["Warning", "RolledBack", `Rebooted for an update, but came back on ${fromVersion}.`];
  if (stalled) return ["Warning", "TurnStalled", detail ?? ""];
  switch (phase) {
    case "BeforeReboot": {
      const toBoot = targetVersion ? `, to boot ${targetVersion}` : "";
      const purpose = maintenance ? ", for maintenance" : toBoot;
      const asker = whoAndWhy({ by: turn.requestedBy, reason: turn.reason });
      return [
        "Normal",
        "TurnStarted",
        `Took the slot ${slot} under policy ${policy}${purpose}.${asker && ` It was asked for${asker}.`}`,
      ];
    }
    case "Draining":
      return ["Normal", "Draining", "Cordoning and draining."];
    case "Rebooting":
      return ["Normal", "Rebooting", "Rebooting."];
    case "Maintenance":
      return ["Normal", "Maintenance", `The node is ${safetyOf(turn)} (${maintenance}).`];
    case "Soaking":
      return ["Normal", "Soaking", "Back. It keeps its slot until it has stayed healthy."];
    case "Aborting":
      return ["Warning", "TurnAborted", abort?.message ?? ""];
    default:
      return undefined;
  }
}
