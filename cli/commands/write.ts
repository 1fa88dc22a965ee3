import type { Command } from "commander";
import { type Declaration, declare, operatorFlags, selectorFlag } from "../declare.ts";
import { flag, listOfChoices, parseVersion } from "../flags.ts";

export function addWritingCommands(program: Command): void {
  const add = ({ flags = [], ...rest }: Declaration): Command =>
    declare(program, "Steer:", {
      ...rest,
      flags: [...flags, flag("-y, --yes", "do not ask first. Needed when there is no terminal"), ...operatorFlags()],
    });

  add({
    usage: "request [node...]",
    summary: "ask for one reboot of some nodes",
    details: "They still wait for their turn. --ignore never lifts a budget or a PDB.",
    flags: [
      selectorFlag(),
      flag(
        "--ignore <rules>",
        "for an urgent fix: any of freezes, windows, holds, hooks and workloads, with commas between",
      ).argParser(listOfChoices(["freezes", "windows", "holds", "hooks", "workloads"])),
      flag(
        "--os-version <version>",
        "only nodes that run an older version, each once this or a later one is staged there. Safe to repeat",
      ).argParser(parseVersion),
      flag("--for <duration>", "how long --ignore lasts (default: 6h)"),
      flag("--all", "every node"),
      flag("--reason <text>", "shown by why, history, Events and notifications"),
      flag("--cancel", "take back these nodes' overrides, and their requests that have not been served"),
    ],
    examples: [
      ["rota request node-1 node-2", "Reboot two nodes, each in its turn"],
      ["rota request --os-version 4230.2.1 --ignore freezes,windows --for 6h", "Roll out an urgent fix now"],
      ["rota request --cancel --all", "Call it off"],
    ],
  }).action(async (nodes, flags) => (await import("../write/request.ts")).request(nodes, flags));

  add({
    usage: "hold [node...]",
    summary: "keep nodes from rebooting, also in mid-turn",
    flags: [selectorFlag(), flag("--reason <text>", "shown to whoever asks why the node waits")],
    examples: [['rota hold node-1 --reason "debugging a disk"', "Keep one node up"]],
  }).action(async (nodes, flags) => (await import("../write/hold.ts")).hold(nodes, flags));

  add({
    usage: "unhold [node...]",
    summary: "lift the hold on nodes",
    details: "A pod's hold stays: it is the pod's own annotation.",
    flags: [selectorFlag()],
    examples: [["rota unhold node-1", "Let it take its turn"]],
  }).action(async (nodes, flags) => (await import("../write/hold.ts")).unhold(nodes, flags));

  add({
    usage: "maintain <node>",
    summary: "drain a node in its turn, and keep it drained",
    details: "For work on the machine. It shares the budget and the hooks with reboots, and Rota does not reboot it.",
    flags: [
      flag("--reason <text>", "what it is for. Needed, except with --done"),
      flag("--done", "the work is over: run the hooks, uncordon and soak"),
      flag("--wait", "show progress, and exit with 0 once it is safe to touch, or with --done once it is back"),
      flag("--timeout <duration>", "with --wait, exit with 1 after this long"),
    ],
    examples: [
      ['rota maintain node-1 --reason "replace a disk" --wait', "Return once it is safe to touch"],
      ["rota maintain node-1 --done", "Put it back into service"],
    ],
  }).action(async (node, flags) => (await import("../write/maintain.ts")).maintain(node, flags));

  add({
    usage: "pause [policy]",
    summary: "pause all reboots, or one policy's",
    details: "Turns that have not rebooted yet abort, and the others finish.",
    flags: [
      flag("--reason <text>", "shown to whoever asks why a node waits"),
      flag("--policy <name>", "the same as the argument"),
    ],
    examples: [
      ['rota pause --reason "incident 4711"', "Pause everything"],
      ["rota pause cassandra", "Pause one policy"],
    ],
  }).action(async (policy, flags) => (await import("../write/pause.ts")).pause(policy, flags));

  add({
    usage: "halt",
    summary: "keep every node from booting an OS version",
    details: "A node that has it staged does not reboot for any reason, until rota resume --os-version.",
    flags: [
      flag("--os-version <version>", "the version, or its leading parts, as in versions.deny").makeOptionMandatory(),
      flag("--reason <text>", "shown to whoever asks why a node waits"),
    ],
    examples: [['rota halt --os-version 4230.2.1 --reason "breaks NFS"', "Stop a bad version"]],
  }).action(async (flags) => (await import("../write/halt.ts")).halt(flags));

  add({
    usage: "resume [policy]",
    summary: "lift pauses and halts",
    details: "A halt is lifted only by name: a policy's by the argument, and a version's by --os-version.",
    flags: [
      flag("--os-version <version>", "allow this halted version again"),
      flag("--policy <name>", "the same as the argument"),
    ],
    examples: [
      ["rota resume", "Lift every pause"],
      ["rota resume cassandra", "Lift one policy's pause and halt"],
      ["rota resume --os-version 4230.2.1", "Try a halted version again"],
    ],
  }).action(async (policy, flags) => (await import("../write/pause.ts")).resume(policy, flags));

  add({
    usage: "release <node>",
    summary: "free the slot of a node whose turn has stalled",
    details:
      "It ends the turn, and first says whether that will halt its version. It also works once the Node is deleted.",
    flags: [flag("--reason <text>", "shown by history, Events and notifications")],
    examples: [["rota release node-1", "Let the rollout go on without a node that did not come back"]],
  }).action(async (node, flags) => (await import("../write/release.ts")).release(node, flags));

  add({
    usage: "cleanup",
    summary: "remove Rota's marks and restore its PDBs",
    details:
      "It works in mid-turn, and with the agents, the coordinator and the CRDs gone. " +
      "If a coordinator still runs, it is paused. The chart runs this on uninstall.",
    examples: [["rota cleanup", "See what Rota has left behind, and remove it"]],
  }).action(async (flags) => (await import("../write/cleanup.ts")).cleanup(flags));
}
