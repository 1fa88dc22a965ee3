import { stringify } from "yaml";
import type { OperatorFlags } from "./session.ts";

export function isForMachines({ output }: OperatorFlags): boolean {
  return output === "json" || output === "yaml";
}

/** Prints the report as `-o` asks, or else its lines for people. */
export async function print(flags: OperatorFlags, report: object, render: () => string[]): Promise<void> {
  if (flags.output === "yaml") {
    process.stdout.write(stringify(report, { aliasDuplicateObjects: false, lineWidth: 0, version: "1.1" }));
  } else {
    process.stdout.write(`${flags.output === "json" ? JSON.stringify(report, null, 2) : render().join("\n")}\n`);
  }
}

/** "1 node", "2 nodes" */
export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${count} ${count === 1 ? noun : plural}`;
}
