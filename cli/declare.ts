import type { Command, Option } from "commander";
import { clusterFlags, flag } from "./flags.ts";

export interface Declaration {
  /** The name and the arguments, such as "why <node>". */
  usage: string;
  summary: string;
  /** What else to know, after the summary. */
  details?: string;
  flags?: Option[];
  /** Command lines, each with what it does. */
  examples: [command: string, purpose: string][];
}

export function declare(program: Command, group: string, declaration: Declaration): Command {
  const { usage, summary, details, flags = [], examples } = declaration;
  const sentence = `${summary.charAt(0).toUpperCase()}${summary.slice(1)}.`;
  const command = program
    .command(usage)
    .helpGroup(group)
    .summary(summary)
    .description(details ? `${sentence} ${details}` : sentence)
    .addHelpText(
      "after",
      `\nExamples:\n${examples.map(([line, purpose]) => `  # ${purpose}\n  ${line}`).join("\n\n")}`,
    );
  for (const option of flags) command.addOption(option);
  return command;
}

export function operatorFlags(formats: string[] = ["json", "yaml"]): Option[] {
  return [flag("-o, --output <format>", "print in another format").choices(formats), ...clusterFlags()];
}

export function selectorFlag(): Option {
  return flag("-l, --selector <labels>", "only the nodes that match, as in kubectl");
}
