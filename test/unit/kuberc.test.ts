import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { chooseContext } from "../../shared/kube/credentials/context.ts";
import { identityOf } from "../../shared/kube/credentials/identity.ts";
import { parseKubeconfig } from "../../shared/kube/credentials/kubeconfig.ts";
import { tempFolder } from "../rig/janitor.ts";

const folder = tempFolder("kuberc");
for (const name of [".kube", "bin", "other"]) mkdirSync(join(folder, name));
for (const name of ["bin", "other"])
  writeFileSync(join(folder, name, "login"), `#!/bin/sh\necho '{"status": {"token": "${name}"}}'\n`, { mode: 0o755 });

const allowlist = (entry) => `credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist:\n- ${entry}\n`;
const DENY = "credentialPluginPolicy: DenyAll\n";
const ELSEWHERE = { command: "login", env: [{ name: "PATH", value: join(folder, "other") }] };

test.for([
  ["no policy", "", { command: "login" }, "Bearer bin"],
  ["AllowAll", "credentialPluginPolicy: AllowAll", { command: "login" }, "Bearer bin"],
  ["DenyAll", DENY, { command: "login" }, /not run.*DenyAll/],
  ["DenyAll, turned off", DENY, { command: "login" }, "Bearer bin", { KUBERC: "off" }],
  ["a file that is named and missing", "", { command: "login" }, /cannot be read/, { KUBERC: join(folder, "none") }],
  ["a listed name", allowlist("command: login"), { command: "login" }, "Bearer bin"],
  ["its earlier spelling", allowlist("name: login"), { command: "bin/login" }, "Bearer bin"],
  ["a listed path", allowlist(`command: ${folder}/bin/login`), { command: "login" }, "Bearer bin"],
  ["another program of a listed name", allowlist("command: login"), { command: "other/login" }, /not run/],
  ["a PATH of the kubeconfig's own", allowlist("command: login"), ELSEWHERE, "Bearer bin"],
  ["a mistyped policy", "credentialPluginPolicy: Denyall", { command: "login" }, /not a usable kuberc/],
  ["a list with no policy", "credentialPluginAllowlist: [{command: x}]", { command: "login" }, /not a usable/],
] as const)("an exec plugin under a kuberc with %s", async ([, kuberc, exec, expected, env = {}], t) => {
  const variables = { HOME: folder, PATH: join(folder, "bin"), KUBERC: "", KUBECTL_KUBERC: "", ...env };
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  t.onTestFinished(() => void vi.unstubAllEnvs());
  const text = `apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\n${kuberc}`;
  writeFileSync(join(folder, ".kube/kuberc"), `\ufeff${text.replaceAll("\n", "\r\n")}`);
  const config = JSON.stringify({
    clusters: [{ name: "c", cluster: { server: "https://127.0.0.1:1" } }],
    users: [{ name: "u", user: { exec } }],
    contexts: [{ name: "x", context: { cluster: "c", user: "u" } }],
  });
  const context = chooseContext([{ ...parseKubeconfig(config, "config"), file: join(folder, "config") }], "x");
  const outcome = await identityOf(context, false).then(
    ({ authorization }) => authorization,
    ({ message }) => message,
  );
  expect(outcome).toMatch(expected);
});
