import type { Cluster } from "../rig/cluster.ts";
import { NEW_VERSION } from "../rig/machine.ts";
import { BUDGET, DATABASE, DOWNTIME, SINGLE, SOAK, WEB } from "./scenario.ts";

export interface Summary {
  text: string;
  passed: boolean;
}

/** Starts measuring, on the machines themselves where it can. Returns the function that sums up. */
export function measure(cluster: Cluster): () => Summary {
  const began = Date.now();
  const holders = cluster.record(() => cluster.slotHolders().length);
  const members = cluster.record(() => cluster.serving("db"));
  const replicas = cluster.record(() => cluster.serving("web"));
  const singles = cluster.record(() => cluster.serving("single"));

  return () => {
    const { hosts } = cluster;
    const all = hosts.length;
    const reboots = hosts.flatMap((host) => host.reboots);
    const updated = hosts.filter((host) => host.version === NEW_VERSION && host.reboots.length === 1).length;
    const drained = reboots.filter(({ cordoned, pods }) => cordoned && pods.length === 0).length;
    const [mostHolders, fewestMembers, fewestReplicas] = [
      Math.max(...holders),
      Math.min(...members),
      Math.min(...replicas),
    ];
    const fewestSingles = Math.min(...singles);
    const marks = cluster.leftoverMarks();
    const findings: [label: string, value: string, holds: boolean][] = [
      ["Nodes updated, with one reboot each", `${updated} of ${all}`, updated === all],
      ["Cordoned and empty when they went down", `${drained} of ${reboots.length}`, drained === reboots.length],
      [
        "Most nodes in a turn at once",
        `${mostHolders}, with a budget of ${BUDGET}`,
        mostHolders > 1 && mostHolders <= BUDGET,
      ],
      [
        "Fewest database members Ready",
        `${fewestMembers} of ${DATABASE.replicas}`,
        fewestMembers >= DATABASE.replicas - 1,
      ],
      [
        "Fewest web replicas Ready",
        `${fewestReplicas} of ${WEB.replicas}`,
        fewestReplicas >= WEB.replicas - WEB.maxUnavailable,
      ],
      [
        "Fewest Ready of the single replica",
        `${fewestSingles} of ${SINGLE.replicas}`,
        fewestSingles >= SINGLE.replicas,
      ],
      ["Cordons, taints and labels left behind", marks.join(", ") || "none", marks.length === 0],
    ];
    const lines = [
      `Measured over the rollout, which took ${seconds(Date.now() - began)}:`,
      ...findings.map(([label, value, holds]) => `  ${holds ? "ok  " : "FAIL"}  ${label.padEnd(42)}${value}`),
      "",
      `Each machine was down for ${seconds(DOWNTIME)}, and each database member took ${seconds(DATABASE.readyAfter)} to be Ready.`,
      `Rota waited for that, and ${seconds(SOAK)} more, before it took the next member's node. Other nodes went meanwhile.`,
      `The single replica takes ${SINGLE.readyAfter / 1000} s to be Ready, so Rota starts its replacement first.`,
    ];
    return { text: lines.join("\n"), passed: findings.every(([, , holds]) => holds) };
  };
}

function seconds(duration: number): string {
  return `${Math.round(duration / 1000)} s`;
}
