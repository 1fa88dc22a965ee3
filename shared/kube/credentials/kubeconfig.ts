import { type Document, parseDocument } from "yaml";
import * as z from "zod";
import { messageOf, UserError } from "../../errors.ts";
import { yamlProblem } from "../../yaml-text.ts";

const text = z.string().default("");
const texts = z.array(text).default([]);
/** kubectl reads YAML 1.1, in which `yes` and `on` are true. */
const yesOrNo = z.union([z.boolean(), z.stringbool()]).default(false);

const clusterSchema = z.object({
  server: text,
  "tls-server-name": text,
  "insecure-skip-tls-verify": yesOrNo,
  "certificate-authority": text,
  "certificate-authority-data": text,
  "proxy-url": text,
  "disable-compression": yesOrNo,
  extensions: z.array(z.object({ name: text, extension: z.unknown().optional() })).default([]),
});

const execSchema = z.object({
  apiVersion: text,
  command: text,
  args: texts,
  env: z.array(z.object({ name: text, value: text })).default([]),
  installHint: text,
  provideClusterInfo: yesOrNo,
  interactiveMode: z.enum(["", "Never", "IfAvailable", "Always"]).default(""),
});

const userSchema = z.object({
  token: text,
  tokenFile: text,
  username: text,
  password: text,
  "client-certificate": text,
  "client-certificate-data": text,
  "client-key": text,
  "client-key-data": text,
  as: text,
  "as-uid": text,
  "as-groups": texts,
  "as-user-extra": z.record(z.string(), texts).default({}),
  exec: execSchema.optional(),
  "auth-provider": z.object({ name: text, config: z.record(z.string(), text).default({}) }).optional(),
});

/** A context's `namespace` is where its owner works, which says nothing of where Rota is installed. */
const contextSchema = z.object({ cluster: text, user: text, namespace: text });

const kubeconfigSchema = z.object({
  "current-context": text,
  clusters: z.array(z.object({ name: text, cluster: clusterSchema.prefault({}) })).default([]),
  users: z.array(z.object({ name: text, user: userSchema.prefault({}) })).default([]),
  contexts: z.array(z.object({ name: text, context: contextSchema.prefault({}) })).default([]),
});

export type Kubeconfig = z.output<typeof kubeconfigSchema>;
export type ExecPlugin = z.output<typeof execSchema>;
/** Paths in an entry are relative to the `file` that defines it. */
export type ClusterEntry = z.output<typeof clusterSchema> & { file: string };
export type User = z.output<typeof userSchema> & { file: string; name: string };

export const EMPTY_CLUSTER: ClusterEntry = { ...clusterSchema.parse({}), file: "" };
export const ANONYMOUS: User = { ...userSchema.parse({}), file: "", name: "" };

/** As in kubectl, the last of two equal keys wins, and only the first document counts. */
export function kubeconfigDocument(source: string): Document {
  const document = parseDocument(source, { merge: true, uniqueKeys: false, logLevel: "silent" });
  const [error] = document.errors;
  if (error) throw new Error(yamlProblem(error));
  return document;
}

export function parseKubeconfig(source: string, file: string): Kubeconfig {
  try {
    const fields: unknown = kubeconfigDocument(source).toJS({ reviver: (_key, value) => value ?? undefined });
    const { data, error } = kubeconfigSchema.safeParse(fields ?? {});
    if (data) return data;
    throw new Error(`${error.issues[0]?.path.join(".") || "the file"}: ${error.issues[0]?.message}`);
  } catch (cause) {
    throw new UserError(`${file} is not a usable kubeconfig (${messageOf(cause)}). Check it with kubectl config view.`);
  }
}
