import { because } from "../api/causes.ts";
import type { Blocker } from "../api/reasons.ts";

export function cordonBlocker(node: string): Blocker {
  return {
    ...because("NodeCordoned"),
    subject: `node/${node}`,
    message: "Someone else has cordoned the node, and its policy has cordonedNodes: Wait.",
    unblockedBy: `When they have finished, run: kubectl uncordon ${node}`,
  };
}
