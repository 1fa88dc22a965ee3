import { createReadStream } from "node:fs";
import {
  metadataProblem,
  type Policy,
  policyOf,
  SUPPOSED_UID,
  strayFieldProblem,
} from "../../coordinator/planner/index.ts";
import { messageOf, UserError } from "../../shared/errors.ts";
import { RebootPolicies } from "../../shared/kube/resources.ts";
import { plainText } from "../../shared/text.ts";
import { decodeYaml } from "../../shared/yaml-text.ts";
import { readDocuments } from "./yaml-documents.ts";

/** The API server's limit on one object is about the same. */
export const MAX_FILE_SIZE = 1024 * 1024;
export const MOST_POLICIES = 500;
/** Each takes about half a millisecond to check. */
const MOST_PERIODS = 2_000;

type Fields = Record<string, unknown>;

const OWN_FIELDS = ["apiVersion", "kind", "metadata", "spec", "status"];
const NAME = /^[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?$/;

/** "-" is standard input. */
export async function readPolicyFiles(paths: readonly string[]): Promise<Policy[]> {
  const policies: Policy[] = [];
  for (const path of paths) {
    try {
      policies.push(...parsePolicies(await readText(path)));
    } catch (cause) {
      throw new UserError(`${path === "-" ? "Standard input" : path}: ${messageOf(cause)}`, { cause });
    }
  }
  const twice = policies.find(({ name }, index) => policies.findIndex((other) => other.name === name) < index);
  if (twice) throw new UserError(`Two policies are named ${twice.name}. Rename or remove one.`);
  return policies;
}

async function readText(path: string): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of path === "-" ? process.stdin : createReadStream(path)) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > MAX_FILE_SIZE) break;
    }
  } catch (cause) {
    throw new Error(`it cannot be read (${messageOf(cause)}). Give -f the path of a YAML or JSON file.`, { cause });
  }
  if (size > MAX_FILE_SIZE) throw new Error("it is larger than the limit of 1 MiB. Keep only the policies in it.");
  const text = decodeYaml(Buffer.concat(chunks));
  if (text.includes("\0")) throw new Error("it is not UTF-8 text. Save it as UTF-8.");
  return text;
}

/** Takes what `kubectl apply` takes, and passes over objects of other projects. */
export function parsePolicies(text: string): Policy[] {
  return readDocuments(text, policiesIn);
}

function policiesIn(documents: unknown[]): Policy[] {
  const objects = documents.flatMap(objectsIn).filter(isRotas);
  const periods = objects.flatMap(({ spec }) =>
    [(spec as Fields)?.windows ?? [], (spec as Fields)?.freezes ?? []].flat(),
  );
  if (objects.length > MOST_POLICIES) throw tooMuch(`${MOST_POLICIES} policies`);
  if (periods.length > MOST_PERIODS) throw tooMuch(`${MOST_PERIODS.toLocaleString("en")} windows and freezes`);
  if (objects.length > 0) return objects.map(checkedPolicy);
  throw new Error("it holds no policy. One begins with apiVersion: rota.dev/v1 and kind: RebootPolicy.");
}

function tooMuch(limit: string): Error {
  return new Error(`it holds more than the limit of ${limit}. Keep only the policies that you are changing.`);
}

function objectsIn(value: unknown): Fields[] {
  if (Array.isArray(value)) return value.flatMap(objectsIn);
  if (typeof value !== "object" || value === null) return [];
  const object = value as Fields;
  return typeof object.kind === "string" && object.kind.endsWith("List") ? objectsIn(object.items) : [object];
}

/** An object that lacks a kind may be a policy with a typo, so it is checked rather than passed over. */
function isRotas({ apiVersion, kind }: Fields): boolean {
  if (kind === "NodeReboot") return false;
  return (
    kind === undefined ||
    kind === RebootPolicies.kind ||
    (typeof apiVersion === "string" && apiVersion.startsWith("rota.dev"))
  );
}

function checkedPolicy(object: Fields): Policy {
  const stray = Object.keys(object).find((field) => !OWN_FIELDS.includes(field));
  if (stray) throw new Error(strayFieldProblem(stray));
  for (const field of ["apiVersion", "kind"] as const) {
    if (object[field] !== RebootPolicies[field])
      throw new Error(
        `${field} is ${JSON.stringify(object[field]) ?? "missing"}. Write ${field}: ${RebootPolicies[field]}`,
      );
  }
  const name = (object.metadata as Fields | undefined)?.name;
  if (typeof name !== "string" || !NAME.test(name))
    throw new Error(
      `metadata.name is ${plainText(JSON.stringify(name) ?? "missing", 80)}. A policy needs one of up to 63 lower-case letters, digits, dots and hyphens.`,
    );
  const misindented = metadataProblem(object.metadata as Fields);
  if (misindented) throw new Error(`policy ${name}: ${misindented}`);
  const metadata = { name, uid: SUPPOSED_UID, resourceVersion: "", creationTimestamp: "" };
  const policy = policyOf({ metadata, spec: object.spec });
  if (policy.problem) throw new Error(`policy ${name}: ${policy.problem}`);
  return policy;
}
