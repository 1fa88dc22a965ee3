import { DETACHED, LEADER_LEASE } from "../../shared/api/names.ts";
import type { NodeReboot, Turn } from "../../shared/api/node-reboot.ts";
import type { ProxiedRequest } from "../rig/proxy.ts";

interface Body extends Pick<NodeReboot, "status"> {
  reason?: string;
  metadata?: { labels?: Record<string, string | null>; annotations?: Record<string, string | null> };
  spec?: Record<string, unknown>;
}

/**
 * Names a write by what it does, so that a later turn's same write can be found whatever the order.
 * Undefined for what is no part of a turn: the leader's renewals, and questions that are posted.
 */
export function nameOf({ isWrite, method, path, body: text }: ProxiedRequest): string | undefined {
  const [resource, name, subresource] = path
    .replace(/^\/(api|apis\/[^/]+)\/v1(\/namespaces\/[^/]+)?\/|\?.*/g, "")
    .split("/");
  if (!isWrite || resource === "selfsubjectaccessreviews") return undefined;
  if (resource === "leases" && (name ?? JSON.parse(text).metadata.name) === LEADER_LEASE) return undefined;
  const words = [resource, subresource, ...gistOf(resource, method, JSON.parse(text))];
  return words.filter(Boolean).join(" ");
}

function surgeIn(turn: Turn | undefined): string | undefined {
  const surge = turn?.drain?.surges?.at(-1);
  // Whether the agent saw the replacement before it was Ready depends on timing, and must not rename every later write.
  const isPlaced = turn?.phase === "Draining" && surge?.placedAt !== undefined;
  return surge && (surge.failure ?? (isPlaced ? "placed" : "surged"));
}

function gistOf(
  resource: string | undefined,
  method: string,
  { status = {}, metadata = {}, spec, reason }: Body,
): unknown[] {
  const { labels = {}, annotations = {} } = metadata;
  const phase = labels["rota.dev/phase"] ?? annotations["rota.dev/phase"];
  switch (resource) {
    case "nodereboots": {
      if (method === "PATCH")
        return Object.entries(status).map(([field, value]) => (value === null ? `-${field}` : field));
      const { turn } = status;
      return [
        status.phase,
        turn?.baseline && "recorded",
        turn?.drain && "enlisted",
        surgeIn(turn),
        turn?.waitingFor,
        turn?.outcome,
      ];
    }
    case "leases": {
      const turn = JSON.parse(annotations["rota.dev/turn"] ?? "{}");
      return [phase ?? "freed", turn.baseline && "recorded", turn.drain && "enlisted", surgeIn(turn)];
    }
    case "nodes":
      return [Array.isArray(spec?.taints) ? `${spec.taints.length} taints` : (phase ?? "cleaned")];
    case "pods":
      if (DETACHED in annotations) return [annotations[DETACHED] ? "detached" : "reattached"];
      return [method === "PATCH" && (phase ?? "cleaned")];
    case "poddisruptionbudgets":
      return [spec ? JSON.stringify(spec) : "handed back"];
    default:
      return [reason];
  }
}
