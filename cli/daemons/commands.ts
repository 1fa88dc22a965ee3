import type { Command, Option } from "commander";
import { DEFAULT_SPARE_IMAGE, SPARE } from "../../shared/api/names.ts";
import { clusterFlags, flag, listOfChoices, parseAddress, parseAmount, withVariable } from "../flags.ts";

function daemonFlags(): Option[] {
  return [
    ...clusterFlags(),
    flag("--listen <host:port>", "where to serve /healthz, /readyz and /metrics").argParser(parseAddress),
    flag("--log-level <level>", "the least level to log").choices(["debug", "info", "warn", "error"]).default("info"),
  ];
}

function agentFlags(): Option[] {
  return [
    flag("--node-name <name>", "the Node that this agent runs on").makeOptionMandatory(),
    flag("--host-root <folder>", "where the host's files are mounted").default("/host"),
    flag(
      "--dbus-address <address>",
      "the host's system bus (default: unix:path=<host-root>/run/dbus/system_bus_socket)",
    ),
    flag("--boot-id-file <file>", "holds the kernel's boot id").default("/proc/sys/kernel/random/boot_id"),
    flag("--uptime-file <file>", "holds the kernel's uptime").default("/proc/uptime"),
    flag(
      "--reboot-source <sources>",
      "update-engine, sentinel, auto (by the host's os-release) or none, with commas between",
    )
      .argParser(listOfChoices(["update-engine", "sentinel", "auto", "none"]))
      .default(["update-engine"], "update-engine"),
    flag("--sentinel-file <file>", "under the host root: a reboot is needed while it exists").default(
      "/run/reboot-required",
    ),
    flag("--reboot-method <method>", "how to reboot").choices(["logind", "command"]).default("logind"),
    flag("--reboot-command <command>", "for --reboot-method command. It runs without a shell"),
    flag("--hooks-dir <folder>", "the files that exec hooks may name"),
    flag("--fleetlock-listen <host:port>", "serve Zincati's FleetLock protocol on this loopback address").argParser(
      parseAddress,
    ),
    flag("--fluo-compat", "keep flatcar-linux-update-operator's labels and annotations"),
  ];
}

function coordinatorFlags(): Option[] {
  return [
    flag("--max-unavailable <amount>", "a cap over all policies: a count or a percentage").argParser(parseAmount),
    flag("--spare-namespace <name>", "where to make the placeholder pods that ask for spare capacity").default(SPARE),
    flag("--spare-image <image>", "the placeholders' image").default(DEFAULT_SPARE_IMAGE),
    // Not checked here: commander would print a bad value, and these are secrets.
    flag("--notify-url <url>", "where to post notifications as JSON"),
    flag("--slack-url <url>", "a Slack-compatible webhook for notifications"),
    flag("--cluster-name <name>", "names this cluster in notifications"),
  ];
}

export function addAgentCommand(program: Command): void {
  const agent = program
    .command("agent")
    .helpGroup("In the cluster:")
    .description("run one node's turns (the DaemonSet runs this)")
    .action(async (flags) => (await import("./agent.ts")).runAgent(flags));
  for (const option of [...agentFlags(), ...daemonFlags()]) agent.addOption(withVariable(option));
}

export function addCoordinatorCommand(program: Command): void {
  const coordinator = program
    .command("coordinator")
    .helpGroup("In the cluster:")
    .description("decide whose turn it is (the Deployment runs this)")
    .action(async (flags) => (await import("./coordinator.ts")).runCoordinator(flags));
  for (const option of [...coordinatorFlags(), ...daemonFlags()]) coordinator.addOption(withVariable(option));
}
