import { execa } from "execa";
import { expect, test } from "vitest";
import { HOLD, REBOOT_REQUESTED } from "../../shared/api/names.ts";
import { Nodes } from "../../shared/kube/resources.ts";
import { CONCURRENT_CALLS } from "../../shared/parallel.ts";
import { bundle } from "../rig/bundle.ts";
import { isolatedEnv } from "../rig/daemon.ts";
import { ApiProxy } from "../rig/proxy.ts";
import { installedPlane } from "../rig/simulate.ts";

const NAMES = Array.from({ length: CONCURRENT_CALLS + 4 }, (_, index) => `n${index + 10}`);
const [FIRST, REST] = [NAMES.slice(0, CONCURRENT_CALLS), NAMES.slice(CONCURRENT_CALLS)];

test("a command that is interrupted, or refused for one node, says what it did to each", async (t) => {
  const plane = await installedPlane(t);
  const proxy = await ApiProxy.start(plane);
  t.onTestFinished(() => proxy.stop());
  for (const name of NAMES) await plane.api.create(Nodes, { metadata: { name, labels: { pool: "web" } } });
  const [entry, KUBECONFIG] = [
    await bundle(),
    plane.writeKubeconfig("partial", { token: plane.adminToken }, proxy.url),
  ];
  const options = { env: { ...isolatedEnv(), KUBECONFIG }, extendEnv: false, reject: false };
  const rota = (...args: string[]) => execa(process.execPath, [entry, "--yes", ...args], options);
  const annotated = async (key: string) =>
    (await plane.api.list(Nodes)).flatMap(({ metadata }) => (metadata.annotations?.[key] ? metadata.name : []));

  /** Sends Ctrl-C while the first writes are under way. Unless it is sent twice, they are then answered. */
  async function interrupted(times: 1 | 2, ...args: string[]) {
    const waiting: (() => void)[] = [];
    const remove = proxy.intercept(({ isWrite, path }) =>
      isWrite && path.includes("/nodes/")
        ? new Promise((resolve) => waiting.push(() => resolve(undefined)))
        : undefined,
    );
    const command = rota(...args);
    await expect.poll(() => waiting.length).toBe(CONCURRENT_CALLS);
    const heard = new Promise((resolve) => command.stderr.once("data", resolve));
    command.kill("SIGINT");
    await heard;
    remove();
    if (times === 2) command.kill("SIGINT");
    else for (const answer of waiting) answer();
    return command;
  }

  expect(await interrupted(1, "request", "-l", "pool=web")).toMatchObject({
    exitCode: 1,
    stdout: `Request the reboots:\n  Done (8): ${FIRST.join(" ")}\n  Not tried (4): ${REST.join(" ")}`,
    stderr: expect.stringMatching(/\nrota: Could not request the reboots \(interrupted\)\. 8 of 12 are done\.$/),
  });
  expect(await annotated(REBOOT_REQUESTED)).toEqual(FIRST);

  const impatient = await interrupted(2, "hold", "-l", "pool=web", "-o", "json");
  expect(JSON.parse(impatient.stdout).outcomes).toMatchObject([{ done: [], unknown: FIRST, untried: REST }]);

  await rota("hold", "n10");
  proxy.intercept(({ isWrite, path }) =>
    isWrite && path.includes("/nodes/n10") ? { status: 403, body: { message: "n10 is frozen" } } : undefined,
  );
  const steps: [string[], string, string[], string[]][] = [
    [["request", "-l", "pool=web"], REBOOT_REQUESTED, NAMES.slice(1), NAMES],
    [["hold", "-l", "pool=web"], HOLD, NAMES.slice(1), NAMES],
    [["unhold", "-l", "pool=web"], HOLD, NAMES.slice(1), ["n10"]],
    [["cleanup"], REBOOT_REQUESTED, NAMES.slice(1), ["n10"]],
  ];
  for (const [args, key, done, left] of steps) {
    const { exitCode, stdout, stderr } = await rota(...args, "-o", "json");
    expect({ exitCode, stderr }).toEqual({ exitCode: 1, stderr: expect.stringMatching(/^rota: .*n10 is frozen.*$/) });
    expect(JSON.parse(stdout).outcomes[0]).toMatchObject({ done, refused: ["n10"], unknown: [], untried: [] });
    expect(await annotated(key)).toEqual(left);
  }
});
