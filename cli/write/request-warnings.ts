import { describeStall, stallOf } from "../../coordinator/planner/index.ts";
import { HOLD, REBOOT_REQUESTED } from "../../shared/api/names.ts";
import { isOwnRequest } from "../../shared/api/request-value.ts";
import { slotsOf } from "../../shared/api/slot.ts";
import { keyOf, type Node } from "../../shared/kube/objects.ts";
import { Leases, Pods } from "../../shared/kube/resources.ts";
import { unless } from "../../shared/kube/transport.ts";
import { nodeInfoOf } from "../../shared/model/cluster/node.ts";
import { podInfoOf } from "../../shared/model/cluster/pod.ts";
import { plainText } from "../../shared/text.ts";
import type { Session } from "../session.ts";
import { listOfNodes, nameOf } from "./nodes.ts";

/** What to know before asking for reboots. */

const MOST_LISTED = 20;

/** Each new value asks for a reboot, so whoever puts their own value back asks for another. */
export function foreignWarning(nodes: Node[]): string[] {
  const foreign = nodes.filter(({ metadata }) => {
    const value = metadata.annotations?.[REBOOT_REQUESTED];
    return value && !isOwnRequest(value);
  });
  if (foreign.length === 0) return [];
  return [
    `Something else has set ${REBOOT_REQUESTED} on ${listOfNodes(foreign)}. If GitOps sets it back, this request is lost or repeated, so change it there instead.`,
  ];
}

export async function stallWarnings({ api, clock, namespace }: Session, nodes: Node[]): Promise<string[]> {
  const slots = slotsOf((await unless(api.list(Leases, { namespace }), 403)) ?? []);
  const lines = slots.flatMap((slot) => {
    const node = nodes.find((each) => nameOf(each) === slot.holder);
    const stall = node && stallOf(slot, nodeInfoOf(node), clock.now());
    return stall
      ? `The turn of ${slot.holder} has stalled, and that comes first. ${describeStall(stall, slot.holder)}`
      : [];
  });
  return shortened(lines, "stalled turns");
}

export async function liftedHolds({ api }: Session, nodes: Node[]): Promise<string[]> {
  const lift = (what: string, reason: string): string =>
    `It lifts the hold of ${what}: ${plainText(reason) || "no reason given"}.`;
  const lines = nodes.flatMap(({ metadata: { name, annotations } }) =>
    annotations?.[HOLD] === undefined ? [] : lift(`node ${name}`, annotations[HOLD]),
  );
  const names = new Set(nodes.map(nameOf));
  const fieldSelector = names.size === 1 ? `spec.nodeName=${[...names][0]}` : undefined;
  const listing = api.eachPage(Pods, { fieldSelector }, (pods) => {
    for (const pod of pods.map(podInfoOf)) {
      const reason = pod.rules?.[HOLD];
      if (reason !== undefined && pod.phase !== "Finished" && names.has(pod.node))
        lines.push(lift(`pod ${keyOf(pod)} on ${pod.node}`, reason));
    }
  });
  const isListed = (await unless(listing, 403)) !== undefined;
  if (!isListed) return [...shortened(lines, "holds"), "It also lifts pods' holds, which you may not list."];
  return lines.length > 0
    ? shortened(lines, "holds")
    : ["Nothing holds these nodes now. A hold that comes meanwhile is lifted."];
}

function shortened(lines: string[], what: string): string[] {
  const more = lines.length - MOST_LISTED;
  return more > 0 ? [...lines.slice(0, MOST_LISTED), `And ${more} more ${what}.`] : lines;
}
