import { plainText } from "../text.ts";
import { because } from "./causes.ts";
import type { Blocker } from "./reasons.ts";

/** No new turn starts between different versions. A coordinator before 0.2.0 does not tell its own. */
export function versionSkewBlocker(agentVersion: string, coordinatorVersion = "an earlier one"): Blocker {
  return {
    ...because("AgentOutdated"),
    subject: "agent",
    message: `The node's agent runs Rota ${plainText(agentVersion, 40)}, and the coordinator ${plainText(coordinatorVersion, 40)}. No turn starts between different versions.`,
    unblockedBy: "Finish the upgrade, so that rota-agent and rota-coordinator run the same image.",
  };
}
