import type { Command, Option } from "commander";
import { EXAMPLES } from "../cli/declare.ts";
import { createProgram } from "../cli/program.ts";
import { code, page, table } from "./markdown.ts";

const INTRODUCTION = `\`rota\` is also installed as \`kubectl-rota\`, so \`kubectl rota status\` works too. [Operating](../operating.md) shows the
commands at work.

- The three flags below, and every flag of \`agent\` and \`coordinator\`, are also environment variables: \`--node-name\` is
  \`ROTA_NODE_NAME\`. A switch is on with true, yes, on or 1.
- Flags go before or after the command: \`rota --context prod status\`.
- Credentials come from \`--kubeconfig\`, \`KUBECONFIG\`, \`~/.kube/config\` or the pod, in that order. The agent and the
  coordinator never read \`~/.kube/config\`.
- A kubeconfig works as in kubectl, with exec plugins (under kuberc's \`credentialPluginPolicy\`), \`oidc\`, impersonation and proxies. \`-n\` is where Rota is installed,
  so a context's namespace counts only for \`impact\` and \`pdbs\`, if you may not read the whole cluster.
- A command that writes shows what it will do and asks. Without a terminal it needs \`--yes\`.
- If it is interrupted, or refused for some objects, it lists which are done and which are not. In JSON that is \`outcomes\`.
- An error is one line on stderr, and exit code 1. Colour is off in a pipe and with \`NO_COLOR\`.

These flags work on every command that talks to a cluster:`;

export function cliReference(): Record<string, string> {
  const program = createProgram();
  const commands = program.createHelp().visibleCommands(program);
  const isCommon = ({ long }: Option): boolean => ["--kubeconfig", "--context", "--namespace"].includes(long ?? "");
  const isUsual = ({ description }: Option): boolean =>
    commands.filter(({ options }) => options.some((option) => option.description === description)).length > 3;
  const common = commands[0]?.options.filter(isCommon) ?? [];
  const usual = new Map(
    commands.flatMap(({ options }) =>
      options.filter((option) => isUsual(option) && !isCommon(option)).map((option) => [option.flags, option]),
    ),
  );
  const sections = commands.flatMap((command) => [
    `## rota ${command.name()}`,
    code(
      [
        "rota",
        command.name(),
        command.usage(),
        ...command.options.filter((option) => isUsual(option) && !isCommon(option)).map(usageOf),
      ].join(" "),
    ),
    `${sentence(command.description())}.`,
    flagTable(command.options.filter((option) => !isUsual(option))),
    examplesOf(command),
  ]);
  return {
    "docs/reference/cli.md": page(
      "Command line",
      "cli/",
      INTRODUCTION,
      flagTable(common),
      "These work where a command's usage shows them:",
      flagTable([...usual.values()], false),
      ...sections,
    ),
  };
}

function usageOf({ short, long, argChoices, flags }: Option): string {
  return `[${[short ?? long, argChoices?.join("|") ?? flags.match(/<.*>/)?.[0]].join(" ").trim()}]`;
}

function sentence(text: string): string {
  const escaped = text.replace(/\.$/, "").replaceAll("<", "&lt;");
  return /^[a-z]+\b(?![-_])/.test(escaped) ? escaped.charAt(0).toUpperCase() + escaped.slice(1) : escaped;
}

function flagTable(options: readonly Option[], withChoices = true): string {
  const rows = options.map(({ flags, description, argChoices, defaultValue, defaultValueDescription, mandatory }) => {
    const choices = withChoices && argChoices ? `: ${argChoices.map(code).join(", ")}` : "";
    const fallback = defaultValueDescription ?? defaultValue;
    const shownDefault = fallback === undefined ? "" : `. Default: ${code(fallback)}`;
    return [code(flags), `${sentence(description)}${choices}${mandatory ? ". Required" : shownDefault}`];
  });
  return rows.length > 0 ? table(["Flag", "Meaning"], rows) : "";
}

function examplesOf(command: Command): string {
  const lines = EXAMPLES.get(command)?.map(([line, purpose]) => `# ${purpose}\n${line}`);
  return lines ? `\`\`\`sh\n${lines.join("\n")}\n\`\`\`` : "";
}
