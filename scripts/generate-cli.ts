import type { Command, Option } from "commander";
import { EXAMPLES } from "../cli/declare.ts";
import { createProgram } from "../cli/program.ts";

const INTRODUCTION = `# Command line

<!-- Generated from cli/ by \`npm run generate\`. -->

\`rota\` is also installed as \`kubectl-rota\`, so \`kubectl rota status\` works too. [Operating](../operating.md) shows the
commands at work.

- Every flag is also an environment variable: \`--os-version\` is \`ROTA_OS_VERSION\`. A switch is on with true, yes, on or 1.
- Flags go before or after the command: \`rota --context prod status\`.
- Credentials come from \`--kubeconfig\`, \`KUBECONFIG\`, \`~/.kube/config\` or the pod, in that order. The agent and the
  coordinator never read \`~/.kube/config\`.
- A kubeconfig works as in kubectl, with exec plugins, \`oidc\`, impersonation and proxies. \`-n\` is where Rota is installed,
  so a context's namespace counts only for \`impact\` and \`pdbs\`, if you may not read the whole cluster.
- A command that writes shows what it will do and asks. Without a terminal it needs \`--yes\`.
- If it is interrupted, or refused for some objects, it lists which are done and which are not. In JSON that is \`outcomes\`.
- An error is one line on stderr, and exit code 1. Colour is off in a pipe and with \`NO_COLOR\`.

These flags work on every command that talks to a cluster:`;

export function cliReference(): Record<string, string> {
  const program = createProgram();
  const commands = program.createHelp().visibleCommands(program);
  const isCommon = ({ long }: Option): boolean => ["--kubeconfig", "--context", "--namespace"].includes(long ?? "");
  const common = commands[0]?.options.filter(isCommon) ?? [];
  const sections = commands.flatMap((command) => [
    `## rota ${command.name()}`,
    `\`rota ${command.name()} ${command.usage()}\``,
    `${sentence(command.description())}.`,
    flagTable(command.options.filter((option) => !isCommon(option))),
    examplesOf(command),
  ]);
  return {
    "docs/reference/cli.md": `${[INTRODUCTION, flagTable(common), ...sections].filter(Boolean).join("\n\n")}\n`,
  };
}

function sentence(text: string): string {
  const escaped = text.replace(/\.$/, "").replaceAll("<", "&lt;");
  return /^[a-z]+\b(?![-_])/.test(escaped) ? escaped.charAt(0).toUpperCase() + escaped.slice(1) : escaped;
}

function flagTable(options: readonly Option[]): string {
  const rows = options.map(({ flags, description, argChoices, defaultValue, defaultValueDescription, mandatory }) => {
    const choices = argChoices ? `: ${argChoices.map((choice) => `\`${choice}\``).join(", ")}` : "";
    const fallback = defaultValueDescription ?? defaultValue;
    const shownDefault = fallback === undefined ? "" : `\`${fallback}\``;
    const otherwise = mandatory ? "required" : shownDefault;
    return `| \`${flags}\` | ${sentence(description)}${choices} | ${otherwise} |`;
  });
  return rows.length > 0 ? ["| Flag | Meaning | Default |", "|---|---|---|", ...rows].join("\n") : "";
}

function examplesOf(command: Command): string {
  const lines = EXAMPLES.get(command)?.map(([line, purpose]) => `# ${purpose}\n${line}`);
  return lines ? `\`\`\`sh\n${lines.join("\n")}\n\`\`\`` : "";
}
