import { isatty } from "node:tty";
import { execa } from "execa";
import { parse } from "yaml";
import * as z from "zod";
import { UserError } from "../../errors.ts";
import { type Context, type Identity, pathIn, pemOf } from "./context.ts";
import type { ClusterEntry, ExecPlugin } from "./kubeconfig.ts";
import { permittedProgram } from "./kuberc.ts";

const MAX_OUTPUT = 1024 * 1024;
const CLUSTER_EXTENSION = "client.authentication.k8s.io/exec";

const replySchema = z.object({
  status: z
    .object({
      token: z.string().nullish(),
      clientCertificateData: z.string().nullish(),
      clientKeyData: z.string().nullish(),
      expirationTimestamp: z.iso.datetime({ offset: true }).nullish(),
    })
    .refine(({ token, clientCertificateData, clientKeyData }) => token || (clientCertificateData && clientKeyData)),
});

/** It has no deadline, because a person may be logging in. */
export async function runPlugin(plugin: ExecPlugin, { cluster, user }: Context, mayPrompt: boolean): Promise<Identity> {
  const { apiVersion, command, args, env, installHint, interactiveMode, provideClusterInfo } = plugin;
  const failure = (what: string): UserError => new UserError(`The kubeconfig's exec plugin "${command}" ${what}`);
  if (!command) throw failure("has no command. Add one.");
  const program = permittedProgram(/[/\\]/.test(command) ? pathIn(user, command) : command);
  const interactive = mayPrompt && interactiveMode !== "Never" && isatty(0);
  if (interactiveMode === "Always" && !interactive) throw failure("needs a terminal, and standard input is not one.");

  const spec = { interactive, cluster: provideClusterInfo ? describe(cluster) : undefined };
  const result = await execa(program, args, {
    env: {
      ...Object.fromEntries(env.map(({ name, value }) => [name, value])),
      KUBERNETES_EXEC_INFO: JSON.stringify({ kind: "ExecCredential", apiVersion, spec }),
    },
    stdio: [interactive ? "inherit" : "ignore", "pipe", "inherit"],
    maxBuffer: MAX_OUTPUT,
    reject: false,
  });
  if (result.code === "ENOENT") throw failure(`was not found. ${installHint || "Install it, or correct its path."}`);
  // The library's own message repeats the output, which may hold a secret.
  if (result.failed)
    throw failure(`failed (${result.code ?? result.signal ?? `exit code ${result.exitCode}`}). Log in, and try again.`);

  const status = statusIn(result.stdout);
  if (!status) throw failure("printed no ExecCredential with a token or a certificate. Check its arguments.");
  return {
    authorization: status.token ? `Bearer ${status.token}` : undefined,
    cert: status.clientCertificateData ?? undefined,
    key: status.clientKeyData ?? undefined,
    expiresAt: status.expirationTimestamp ? Date.parse(status.expirationTimestamp) : undefined,
  };
}

function statusIn(output: string): z.output<typeof replySchema>["status"] | undefined {
  try {
    return replySchema.parse(parse(output, { logLevel: "error" })).status;
  } catch {
    return undefined;
  }
}

function describe(cluster: ClusterEntry): object {
  const ca = pemOf(cluster, cluster["certificate-authority-data"], cluster["certificate-authority"]);
  return {
    server: cluster.server,
    "tls-server-name": cluster["tls-server-name"] || undefined,
    "insecure-skip-tls-verify": cluster["insecure-skip-tls-verify"] || undefined,
    "certificate-authority-data": ca && Buffer.from(ca).toString("base64"),
    "proxy-url": cluster["proxy-url"] || undefined,
    "disable-compression": cluster["disable-compression"] || undefined,
    config: cluster.extensions.find(({ name }) => name === CLUSTER_EXTENSION)?.extension ?? null,
  };
}
