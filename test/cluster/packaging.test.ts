import { cpSync, existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import manifest from "../../package.json" with { type: "json" };
import { binary, REPO_ROOT } from "../rig/binaries.ts";
import { isolatedEnv } from "../rig/daemon.ts";
import { tempFolder } from "../rig/janitor.ts";
import { simulate } from "../rig/simulate.ts";
import { everyCommandLine } from "./every-command.ts";

const QUIET = ["--no-audit", "--no-fund", "--prefer-offline"];
let source: string;

/** A repository of what is in the working tree now, so that packing never touches the checkout's own dist. */
beforeAll(async () => {
  source = tempFolder("source");
  const listed = await execa("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], {
    cwd: REPO_ROOT,
  });
  for (const path of listed.stdout.split("\0").filter((path) => path && existsSync(join(REPO_ROOT, path)))) {
    cpSync(join(REPO_ROOT, path), join(source, path));
  }
  const git = (...args: string[]) => execa("git", args, { cwd: source, env: isolatedEnv(), extendEnv: false });
  await git("init", "--quiet");
  await git("add", ".");
  await git("-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message=Test");
});

const origins = {
  "npm pack": async () => {
    await execa("ln", ["-s", join(REPO_ROOT, "node_modules"), join(source, "node_modules")]);
    await execa("npm", ["pack"], { cwd: source });
    return join(source, `${manifest.name}-${manifest.version}.tgz`);
  },
  "a git URL": async () => `git+file://${source}`,
};

test.for(Object.entries(origins))(
  "installed from %s, Rota reboots a node and answers its commands",
  // From a git URL, npm installs every development dependency first.
  { timeout: 600_000 },
  async ([name, origin], t) => {
    const project = tempFolder("install");
    writeFileSync(join(project, "package.json"), "{}");
    await execa("npm", ["install", ...QUIET, await origin()], { cwd: project });
    const modules = join(project, "node_modules");
    const rota = join(modules, ".bin/rota");
    expect(readdirSync(modules).filter((name) => !name.startsWith("."))).toEqual(["rota"]);

    const cluster = await simulate(t, { nodes: { a: { startAgent: false } }, coordinator: false });
    const PATH = `${join(modules, ".bin")}:${process.env.PATH}`;
    const env = { ...isolatedEnv(), PATH, KUBECONFIG: cluster.plane.kubeconfig };
    const run = async (file: string, ...args: string[]) =>
      (await execa(file, args, { cwd: project, env, extendEnv: false })).stdout;
    expect(await run(rota, "--version")).toContain(manifest.version);
    expect(await run(await binary("kubectl"), "rota", "--version")).toContain(manifest.version);
    expect(await cluster.kubectl("diff", "-k", join(modules, "rota/manifests"))).toBe("");

    await (await cluster.startCoordinator()).kill();
    for (const daemon of cluster.processes) {
      daemon.command.splice(0, 2, rota);
      daemon.start();
    }
    await cluster.untilPhase("a", "Idle");
    await cluster.stageUpdate("a");
    await cluster.untilRolledOut("a");

    expect(await run(rota, "status")).toContain("default");
    expect(await run(rota, "why", "a")).toContain("Completed");
    const policy = join(modules, "rota/manifests/examples/default.yaml");
    expect(await run(rota, "plan", "--all", "-f", policy)).toContain("default");
    expect(await run(rota, "doctor")).toMatch(/CRD/);
    expect(await run(rota, "__complete", "--", "-n", "rota-system", "why", "")).toBe("a");
    // Both origins hold the same bundle.
    if (name !== "npm pack") return;

    for (const { words, format } of everyCommandLine()) {
      const output = await run(rota, ...words);
      const line = `rota ${words.join(" ")}`;
      // YAML would take JSON too, so it has to begin with a plain key.
      expect(output, line).toMatch(format === "yaml" ? /^\w+:/ : /\S/);
      if (format === "json" || format === "yaml")
        expect(Object.keys(format === "json" ? JSON.parse(output) : parse(output)), line).not.toEqual([]);
    }
  },
);

test("the GitHub workflows pass actionlint", async () => {
  const { exitCode, stdout } = await execa(await binary("actionlint"), { cwd: source, reject: false });
  expect({ exitCode, stdout }).toEqual({ exitCode: 0, stdout: "" });
});
