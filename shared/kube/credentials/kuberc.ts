import { existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join, resolve } from "node:path";
import { parseAllDocuments } from "yaml";
import * as z from "zod";
import { messageOf, UserError } from "../../errors.ts";
import { decodeYaml, yamlProblem } from "../../yaml-text.ts";
import { readNamed } from "./context.ts";

/** kubectl's preferences can forbid the programs that a kubeconfig names. */

const preferenceSchema = z
  .object({
    credentialPluginPolicy: z.enum(["", "AllowAll", "DenyAll", "Allowlist"]).nullish(),
    // `name` is the earlier spelling of `command`.
    credentialPluginAllowlist: z.array(z.object({ command: z.string(), name: z.string() }).partial()).nullish(),
  })
  .refine((each) => (each.credentialPluginPolicy === "Allowlist") === Boolean(each.credentialPluginAllowlist), {
    path: ["credentialPluginAllowlist"],
    message: "it goes with credentialPluginPolicy: Allowlist, and only with that",
  });

type Preference = z.output<typeof preferenceSchema>;

/** Gives the program to run for an exec plugin's command. Throws if kubectl would refuse it. */
export function permittedProgram(command: string, env: NodeJS.ProcessEnv = process.env): string {
  const file = env.KUBERC || join(homedir(), ".kube", "kuberc");
  if (env.KUBERC === "off" || env.KUBECTL_KUBERC?.toLowerCase() === "false") return command;
  if (!env.KUBERC && !existsSync(file)) return command;
  const { credentialPluginPolicy: policy, credentialPluginAllowlist: allowlist } = readPreference(file);
  if (!policy || policy === "AllowAll") return command;
  // The whole path is run, or a PATH that the kubeconfig sets would choose another program of that name.
  const program = locate(command, env);
  if (program && allowlist?.some((entry) => locate(entry.command ?? entry.name ?? "", env) === program)) return program;
  throw new UserError(
    `The kubeconfig's exec plugin "${command}" is not run, because ${file} has credentialPluginPolicy: ${policy}. If you trust it, install it and list it in credentialPluginAllowlist, under the policy Allowlist.`,
  );
}

/** A file that cannot be understood may have been meant to forbid, so it allows nothing. */
function readPreference(file: string): Preference {
  const text = decodeYaml(readNamed(file));
  try {
    const documents = parseAllDocuments(text, { merge: true, uniqueKeys: false, logLevel: "silent" });
    const [fault] = documents.flatMap(({ errors }) => errors);
    if (fault) throw new Error(yamlProblem(fault));
    const preference: unknown = documents.find((document) => document.get("kind") === "Preference")?.toJS();
    const { data, error } = preferenceSchema.safeParse(preference ?? {});
    if (data) return data;
    throw new Error(`${error.issues[0]?.path.join(".")}: ${error.issues[0]?.message}`);
  } catch (cause) {
    throw new UserError(`${file} is not a usable kuberc (${messageOf(cause)}), so no exec plugin is run. Correct it.`);
  }
}

/** As in kubectl, links are not followed, and a relative folder on PATH does not count. */
function locate(command: string, { PATH = "", PATHEXT }: NodeJS.ProcessEnv): string | undefined {
  const folders = /[/\\]/.test(command) ? ["."] : PATH.split(delimiter).filter(isAbsolute);
  const endings = ["", ...(PATHEXT?.split(";") ?? [])];
  return folders
    .flatMap((folder) => endings.map((ending) => resolve(folder, command + ending)))
    .find((path) => existsSync(path) && statSync(path).isFile());
}
