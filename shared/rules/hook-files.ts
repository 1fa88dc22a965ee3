import { because } from "../api/causes.ts";
import type { NodeRebootStatus } from "../api/node-reboot.ts";
import type { PolicySpec } from "../api/policy.ts";
import type { Blocker } from "../api/reasons.ts";

/** Found in mid-turn, a missing hook would have cost a drain, or a stall. */
export function missingHookBlocker({ hooks }: PolicySpec, { host }: NodeRebootStatus): Blocker | undefined {
  const files = host?.hookFiles;
  if (!files) return undefined;
  for (const point of Object.keys(hooks) as (keyof typeof hooks)[]) {
    const missing = hooks[point].find(({ exec }) => exec !== undefined && !files.includes(exec))?.exec;
    if (!missing) continue;
    return {
      ...because("HookMissing"),
      subject: `hook/${missing}`,
      message: `The exec hook ${missing} is not an executable file in the agent's --hooks-dir.`,
      unblockedBy: `Add it, as with the chart's value hooks, or correct hooks.${point} in the policy.`,
    };
  }
  return undefined;
}
