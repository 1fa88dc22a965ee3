import type { Option } from "commander";
import { createProgram } from "../cli/program.ts";
import { code, page, table } from "./markdown.ts";

const INTRODUCTION = `\`rota COMMAND --help\` adds examples, and [Runbooks](../runbooks.md) has more. \`kubectl rota\` works too.

- Credentials come from \`--kubeconfig\`, \`KUBECONFIG\`, \`~/.kube/config\` or the pod, in that order. The agent and the
  coordinator never read \`~/.kube/config\`. As in kubectl, exec plugins (under kuberc's \`credentialPluginPolicy\`),
  \`oidc\`, impersonation and proxies work.
- A context's namespace counts only for \`impact\` and \`pdbs\`, and only if you may not read the whole cluster.
- A command that writes shows what it will do, and asks. If it is interrupted or partly refused, it lists what is done
  and what is not (\`outcomes\` in JSON).
- An error is one line on stderr, and exit code 1. Colour is off in a pipe and with \`NO_COLOR\`.
- The three flags below, and those of \`agent\` and \`coordinator\`, are also environment variables: \`--node-name\` is
  \`ROTA_NODE_NAME\`. A switch is on with true, yes, on or 1.

These work before or after any command that talks to a cluster:`;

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
        command.usage().replace("[options]", "").trim(),
        ...command.options.filter((option) => isUsual(option) && !isCommon(option)).map(usageOf),
      ]
        .filter(Boolean)
        .join(" "),
    ),
    `${sentence(command.description())}.`,
    flagTable(command.options.filter((option) => !isUsual(option))),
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
