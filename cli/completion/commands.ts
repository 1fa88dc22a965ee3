import { Argument, type Command } from "commander";
import { declare } from "../declare.ts";
import { clusterFlags } from "../flags.ts";

/** Each script only passes the words so far to `rota __complete`, so that it never goes out of date. */
const SCRIPTS: Record<string, string> = {
  bash: `_rota() {
  local IFS=$'\\n'
  COMPREPLY=($("$1" __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _rota rota kubectl-rota`,
  zsh: `#compdef rota kubectl-rota
_rota() {
  local -a found
  found=(\${(f)"$("\${words[1]}" __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( \${#found} )); then compadd -a found; else _files; fi
}
if [[ "\${funcstack[1]}" == _rota ]]; then _rota "$@"; else compdef _rota rota kubectl-rota; fi`,
  fish: `function __rota_complete
  set -l words (commandline -opc)
  set -l current (commandline -ct)
  $words[1] __complete -- $words[2..] "$current" 2>/dev/null
end
for name in rota kubectl-rota
  complete -c $name -f -a '(__rota_complete)'
  complete -c $name -s f -l filename -l kubeconfig -r -F
end`,
  kubectl: `#!/bin/sh
kubectl-rota __complete -- "$@" 2>/dev/null
echo :0`,
};

export function addCompletion(program: Command): void {
  declare(program, "Set up:", {
    usage: "completion",
    summary: "print a script that completes commands, flags and names",
    details:
      "Source the one for bash, zsh or fish. For `kubectl rota`, save the one for kubectl as an executable named kubectl_complete-rota on your PATH.",
    // For a shell in which rota is an alias that names a cluster.
    flags: clusterFlags().map((option) => option.hideHelp()),
    examples: [
      ["source <(rota completion bash)", "In ~/.bashrc. For zsh, the same in ~/.zshrc"],
      ["rota completion fish > ~/.config/fish/completions/rota.fish", "For fish"],
    ],
  })
    .addArgument(new Argument("<shell>").choices(Object.keys(SCRIPTS)))
    .action((shell: string) => void process.stdout.write(`${SCRIPTS[shell]}\n`));

  program
    .command("__complete [words...]", { hidden: true })
    .action(async (words) => (await import("./complete.ts")).complete(program, words));
}
