import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { binary, REPO_ROOT } from "../rig/binaries.ts";
import { bundle } from "../rig/bundle.ts";
import { Cluster } from "../rig/cluster.ts";
import { ControlPlane } from "../rig/control-plane.ts";
import { isolatedEnv } from "../rig/daemon.ts";
import { untilAdmissionIsCurrent } from "../rig/install.ts";
import { tempFolder } from "../rig/janitor.ts";
import { closeAfter } from "../rig/simulate.ts";

const PAGE = readFileSync(join(REPO_ROOT, "docs/tutorial.md"), "utf8");
/** A reader would run these again until the cluster has caught up. */
const READING = /^(kubectl get|rota (why|impact|history)) /;

/** Each command of the page's `console` blocks, with its here-document, and the output under it. */
function stepsOfPage() {
  return [...PAGE.matchAll(/^```console\n(.*?)^```/gms)]
    .flatMap(([, block = ""]) => block.split(/^\$ /m).slice(1))
    .map((step) => {
      const [command = ""] = /^.*(<<EOF\n[\s\S]*?\nEOF)|^.*/.exec(step) ?? [];
      return { command, output: step.slice(command.length) };
    });
}

/** Without what differs from run to run: weekdays and times, durations, pods' suffixes, and the widths of columns. */
function steady(output: string): string {
  return output
    .replace(/^LAST DEPLOYED: .*/m, "LAST DEPLOYED: TIME")
    .replace(/(\b[A-Z][a-z]{2} )?(\d{4}-\d\d-\d\d[T ])?\d\d:\d\d(:\d\d)?Z?/g, "TIME")
    .replace(/-[a-z0-9]{6,10}-[a-z0-9]{5}\b/g, "-ID")
    .replace(/\b(\d+(ms|[dhms]))+\b/g, "DURATION")
    .replace(/\s+/g, " ")
    .trim();
}

/** On the page, a line of "…" stands for lines that are left out. */
function patternOf(output: string): RegExp {
  const parts = output.split(/^…$/m).map((part) => steady(part).replace(/[$()*+.?[\\\]^{|}]/g, "\\$&"));
  return new RegExp(`^${parts.join(".*")}$`);
}

/** A shell that has the reader's three programs, and sees only this cluster. */
async function shellFor(plane: ControlPlane) {
  const folder = tempFolder("tutorial");
  symlinkSync(await binary("kubectl"), join(folder, "kubectl"));
  symlinkSync(await binary("helm"), join(folder, "helm"));
  writeFileSync(join(folder, "rota"), `#!/bin/sh\nexec "${process.execPath}" "${await bundle()}" "$@"\n`, {
    mode: 0o755,
  });
  const env = { ...isolatedEnv(), HOME: folder, PATH: folder, KUBECONFIG: plane.kubeconfig };
  return async (command: string) =>
    (await execa("/bin/sh", ["-c", command], { cwd: REPO_ROOT, env, extendEnv: false, all: true, input: "" })).all;
}

test("the tutorial's commands give the output that it shows, and its application is never down", async (t) => {
  const plane = await ControlPlane.start({});
  t.onTestFinished(() => plane.stop());
  const run = await shellFor(plane);
  const steps = stepsOfPage();
  const followThrough = async (last: string) => {
    const count = steps.findIndex(({ command }) => command.startsWith(last)) + 1;
    expect(count, last).toBeGreaterThan(0);
    for (const { command, output } of steps.splice(0, count)) {
      const said = async () => steady(await run(command));
      if (READING.test(command))
        await expect.poll(said, { interval: 1000, message: command }).toMatch(patternOf(output));
      else expect(await said(), command).toMatch(patternOf(output));
    }
  };

  await followThrough("helm install");
  await untilAdmissionIsCurrent(plane);
  const cluster = closeAfter(t, await Cluster.on(plane));
  await Promise.all([cluster.startCoordinator(), cluster.addMachine("node-1")]);
  // The page has the application on node-1.
  await cluster.addMachine("node-2");
  await cluster.kubectl("cordon", "node-2");
  await followThrough("kubectl create deployment");
  await cluster.until("web serves", () => cluster.serving("web") === 1);
  await cluster.kubectl("uncordon", "node-2");
  const serving = cluster.record(() => cluster.serving("web"));

  await followThrough("rota history");

  expect(cluster.rebootOrder()).toEqual(["node-1"]);
  expect(serving).toEqual([1, 2, 1]);
  await followThrough("kubectl delete");
  expect(steps).toEqual([]);
});
