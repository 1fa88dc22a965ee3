import { expect, test } from "vitest";
import { type CommandResult, runRota } from "../rig/cluster.ts";
import { ControlPlane } from "../rig/control-plane.ts";
import { HostRoot } from "../rig/host-root.ts";
import { OLD_VERSION } from "../rig/machine.ts";
import { installedPlane } from "../rig/simulate.ts";
import { rebootPolicy } from "../rig/workloads.ts";

const root = new HostRoot(OLD_VERSION, 0);
const listen = ["--listen", "127.0.0.1:0"];
const hostFlags = ["--host-root", root.path, "--boot-id-file", root.bootIdFile, "--uptime-file", root.uptimeFile];
const agent = ["agent", "--node-name", "a", ...hostFlags, ...listen];
const coordinator = ["coordinator", ...listen];

function expectOneLine({ exitCode, stdout, stderr }: CommandResult, pattern: RegExp) {
  expect(`${stdout}${stderr}`.split("\n")).toEqual([expect.stringMatching(pattern)]);
  expect(exitCode).toBeGreaterThan(0);
}

test.for<[string, string[], RegExp]>([
  ["an unknown flag", [...agent, "--no-such-flag"], /--no-such-flag.*--help/],
  ["a misspelt flag", [...coordinator, "--namespce", "x"], /--namespce.*--namespace/],
  ["a value that is not a choice", [...agent, "--reboot-source", "cron"], /cron.*update-engine/],
  ["no node name", ["agent", ...hostFlags, ...listen], /--node-name/],
  ["a kubeconfig that does not exist", [...agent, "--kubeconfig", "/no/such/file"], /\/no\/such\/file.*--kubeconfig/],
  ["no kubeconfig", coordinator, /kubeconfig.*--kubeconfig/],
])("%s gives one line with the cause and the fix", async ([, args, pattern]) => {
  expectOneLine(await runRota(args, { KUBECONFIG: "" }), pattern);
});

test("missing CRDs give one line with the cause and the fix", async (t) => {
  const plane = await ControlPlane.start({ apiServerOnly: true });
  t.onTestFinished(() => plane.stop());

  for (const command of [agent, coordinator]) {
    expectOneLine(await runRota([...command, "--kubeconfig", plane.kubeconfig]), /CRDs.*kubectl apply -k manifests/);
  }
});

test("a kubeconfig may keep its token in a file, which ends with a newline", async (t) => {
  const plane = await installedPlane(t);
  const tokenFile = root.write("token", `${plane.adminToken}\n`);
  const kubeconfig = plane.writeKubeconfig("by-file", { tokenFile });

  expect(await runRota(["pdbs", "--kubeconfig", kubeconfig])).toMatchObject({ exitCode: 0, stderr: "" });
});

test("a bad duration or a negative count is refused at kubectl apply", async (t) => {
  const plane = await installedPlane(t);
  const apply = (spec: object) => plane.kubectl(["apply", "-f", "-"], JSON.stringify(rebootPolicy("p", spec)));

  await expect(apply({ soak: { minDuration: "5 minutes" } })).rejects.toThrow("spec.soak.minDuration");
  await expect(apply({ minInterval: "10" })).rejects.toThrow("spec.minInterval");
  await expect(apply({ drain: { timeout: "-1m" } })).rejects.toThrow("spec.drain.timeout");
  await expect(apply({ maxUnavailable: -1 })).rejects.toThrow("spec.maxUnavailable");
  await expect(apply({ maxStalled: -1 })).rejects.toThrow("spec.maxStalled");
  await expect(apply({ minInterval: "1h30m", maxUnavailable: 0 })).resolves.toContain("created");
});
