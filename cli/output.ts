import { stringify } from "yaml";
import type { OperatorFlags } from "./session.ts";

export function isForMachines({ output }: OperatorFlags): boolean {
  return output === "json" || output === "yaml";
}

/** Prints the report as `-o` asks, or else its lines for people. */
export async function print(flags: OperatorFlags, report: object, render: () => string[]): Promise<void> {
  const text =
    flags.output === "yaml"
      ? stringify(report, { aliasDuplicateObjects: false, lineWidth: 0, version: "1.1" })
      : `${flags.output === "json" ? JSON.stringify(report, null, 2) : render().join("\n")}\n`;
  // A failure that follows ends the process, and with it whatever a pipe has not yet taken.
  await new Promise((resolve) => process.stdout.write(text, resolve));
}

/** "1 node", "2 nodes" */
export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${count} ${count === 1 ? noun : plural}`;
}
