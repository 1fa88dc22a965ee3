import type { Turn } from "../../shared/api/node-reboot.ts";
import type { Notice } from "../../shared/kube/events.ts";
import type { Node } from "../../shared/kube/objects.ts";
import { Nodes } from "../../shared/kube/resources.ts";

type Story = [type: Notice["type"], reason: string, message: string];

/** The Event for where a turn has got to, if that is worth one. The recorder sends each once. */
export function turnNotice(turn: Turn, { metadata }: Node): Notice | undefined {
  const story = storyOf(turn);
  if (!story) return undefined;
  const [type, reason, message] = story;
  return { resource: Nodes, object: metadata, type, reason, message, occasion: `${turn.id} ${turn.phase}` };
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
      const purpose = maintenance ? `, for maintenance (${maintenance})` : toBoot;
      return ["Normal", "TurnStarted", `Took the slot ${slot} under policy ${policy}${purpose}.`];
    }
    case "Draining":
      return ["Normal", "Draining", "Cordoning and draining."];
    case "Rebooting":
      return ["Normal", "Rebooting", "Rebooting."];
    case "Maintenance":
      return ["Normal", "Maintenance", `Drained, and safe to work on (${maintenance}).`];
    case "Soaking":
      return ["Normal", "Soaking", "Back. It keeps its slot until it has stayed healthy."];
    case "Aborting":
      return ["Warning", "TurnAborted", abort?.message ?? ""];
    default:
      return undefined;
  }
}
