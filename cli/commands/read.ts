import type { Command, Option } from "commander";
import { type Declaration, declare, operatorFlags, selectorFlag } from "../declare.ts";
import { flag, parseVersion } from "../flags.ts";
import { IMPACTS } from "../impact/causes.ts";

function policyFilesFlag(): Option {
  return flag(
    "-f, --filename <file>",
    "as if these policies were applied: YAML or JSON, up to 1 MiB, - for stdin. Repeatable",
  ).argParser((file, earlier: string[] = []) => [...earlier, file]);
}

function namespaceFlag(): Option {
  return flag("--workloads-in <namespace>", "look at one namespace. So does -n, if Rota is not installed in that one");
}

export function addReadingCommands(program: Command): void {
  const add = ({ flags = [], ...rest }: Declaration): Command =>
    declare(program, "Look:", { ...rest, flags: [...flags, ...operatorFlags(["wide", "json", "yaml"])] });

  add({
    usage: "status",
    summary: "show progress, turns and waiting nodes",
    flags: [
      flag("-w, --watch", "keep it up to date"),
      flag(
        "--wait",
        "exit with 0 when the rollout is done, and with 1 on a stall, a halt, or an invalid or missing policy",
      ),
      flag(
        "--os-version <version>",
        "with --wait, exit with 0 only once every node runs this version or a later one",
      ).argParser(parseVersion),
      flag("--timeout <duration>", "with --wait, exit with 1 after this long"),
      selectorFlag(),
    ],
    examples: [
      ["rota status --watch", "Follow a rollout"],
      ["rota status -l pool=web --wait --timeout 4h", "Wait in a pipeline until some nodes are done"],
      ["rota status --wait --os-version 4230.2.1", "Return once every node has a fix"],
    ],
  }).action(async (flags) => (await import("../status/status.ts")).status(flags));

  add({
    usage: "why <node>",
    summary: "say what a node waits for, and what would unblock it",
    details: "For a node in a turn it shows the timeline, and for any node its last turns.",
    examples: [["rota why node-1", "Why has it not rebooted?"]],
  }).action(async (node, flags) => (await import("../why/why.ts")).why(node, flags));

  add({
    usage: "history [node]",
    summary: "list past turns: what happened, and who asked",
    details: "Each node keeps its last ten, for as long as its Node exists.",
    flags: [
      selectorFlag(),
      flag("--since <when>", "only turns that ended since then: a duration such as 12h, or a time in UTC"),
    ],
    examples: [
      ["rota history --since 12h", "What happened last night?"],
      ["rota history node-1 -o wide", "One node's turns, with every phase"],
    ],
  }).action(async (node, flags) => (await import("../history/history.ts")).history(node, flags));

  declare(program, "Look:", {
    usage: "report",
    summary: "show how long each node took, or has waited, to get its last update",
    details: "Without --within, a node is overdue by its policy's deadline, and the exit code is 0.",
    flags: [
      flag("--within <duration>", "exit with 1 if a node took or has waited longer, or if that is not known"),
      selectorFlag(),
      ...operatorFlags(["wide", "json", "yaml", "csv"]),
    ],
    examples: [
      ["rota report --within 14d", "Was every node patched within 14 days?"],
      ["rota report -o csv", "For a spreadsheet"],
    ],
  }).action(async (flags) => (await import("../report/report.ts")).report(flags));

  add({
    usage: "plan",
    summary: "show which nodes would reboot when, and which never",
    details: "It changes nothing, and with -f it needs no Rota installed.",
    flags: [
      policyFilesFlag(),
      flag("--all", "as if every node needed a reboot"),
      flag("-l, --selector <labels>", "as if the nodes that match needed a reboot"),
      flag(
        "--os-version <version>",
        "as if they had this version staged, which brings in the ramp and spec.after",
      ).argParser(parseVersion),
      flag("--from <when>", "as if it began then: a time in UTC, or a duration from now such as 2d"),
      flag("--turn-duration <duration>", "how long a turn takes. Default: as long as recent ones"),
    ],
    examples: [
      ["rota plan", "How will the pending reboots go?"],
      ["rota plan -f policy.yaml --all", "Try a policy out before applying it"],
    ],
  }).action(async (flags) => (await import("../plan/plan.ts")).planAhead(flags));

  add({
    usage: "impact",
    summary: "show what a full rollout would do to each workload",
    details: "It changes nothing, and needs no Rota installed. With rights in one namespace only, it looks there.",
    flags: [
      policyFilesFlag(),
      flag("--fail-on <impact>", "exit with 1 if any workload fares this badly or worse").choices(IMPACTS),
      namespaceFlag(),
    ],
    examples: [
      ["rota impact", "Which applications would notice?"],
      ["rota impact --workloads-in shop --fail-on Outage", "Check one team's workloads in a pipeline"],
    ],
  }).action(async (flags) => (await import("../impact/impact.ts")).impact(flags));

  add({
    usage: "pdbs",
    summary: "find the PDBs that would block a drain for ever",
    details: "It needs no Rota installed. With rights in one namespace only, it looks there.",
    flags: [namespaceFlag()],
    examples: [["rota pdbs --context production", "Audit a cluster"]],
  }).action(async (flags) => (await import("../read/pdbs.ts")).pdbs(flags));

  add({
    usage: "doctor",
    summary: "check the installation",
    details:
      "It looks at CRDs, rights, the coordinator, agents, sources, policies, rival rebooters and PDBs, and exits with 1 if a check fails.",
    examples: [["rota doctor", "After installing, or when nothing moves"]],
  }).action(async (flags) => (await import("../doctor/doctor.ts")).doctor(flags));
}
