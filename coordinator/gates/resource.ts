import type { Gate } from "../../shared/api/policy-gates.ts";
import { type KubeObject, keyOf } from "../../shared/kube/objects.ts";
import { plainText } from "../../shared/text.ts";
import { compileJsonPath } from "../planner/policy/json-path.ts";
import type { CallDeps } from "../remote/calls.ts";
import { GateShut } from "./shut.ts";

type ResourceGate = NonNullable<Gate["resource"]>;

/** A gate is checked again and again, so it must not page through every pod of a large cluster. */
const MAX_OBJECTS = 5000;

/** Throws GateShut unless there is an object, and every match on every object equals what the gate says. */
export async function checkResource(gate: ResourceGate, deps: CallDeps): Promise<void> {
  const matchesIn = compileJsonPath(gate.jsonPath);
  const [kind, path, wanted] = [gate.kind, gate.jsonPath, gate.equals].map((text) => plainText(text));
  let seen = 0;

  await eachObject(gate, deps, (object) => {
    if (++seen > MAX_OBJECTS) {
      throw new GateShut(`it covers more than ${MAX_OBJECTS} objects.`, "Give the gate a namespace or a name.");
    }
    const matches = matchesIn(object);
    if (matches.length > 0 && matches.every((match) => match === gate.equals)) return;
    const which = `${kind} ${plainText(keyOf(object.metadata))}`;
    throw matches.length === 0
      ? new GateShut(`${path} matches nothing in ${which}.`, "Wait for the field to be set, or correct jsonPath.")
      : new GateShut(`${path} is not "${wanted}" in ${which}.`, `It passes once that field is "${wanted}".`);
  });

  if (seen === 0) {
    const named = gate.name ? ` named ${plainText(gate.name)}` : "";
    const within = gate.namespace ? ` in the namespace ${plainText(gate.namespace)}` : "";
    throw new GateShut(`there is no ${kind}${named}${within}.`, "Create it, or correct the gate.");
  }
}

async function eachObject(
  gate: ResourceGate,
  { api, signal }: CallDeps,
  take: (object: KubeObject) => void,
): Promise<void> {
  const resource = await api.discover(gate.apiVersion, gate.kind);
  if (!resource) {
    throw new GateShut(
      `the cluster has no kind ${plainText(gate.kind)} in ${gate.apiVersion}.`,
      "Install its CRD, or correct the gate to what `kubectl api-resources` shows.",
    );
  }
  const { name } = gate;
  const namespace = resource.namespaced ? gate.namespace : undefined;
  if (name && (namespace || !resource.namespaced)) {
    // A get needs a narrower right than a list.
    const object = await api.get(resource, { namespace, name });
    if (object) take(object);
    return;
  }
  await api.eachPage(resource, { namespace, fieldSelector: name && `metadata.name=${name}` }, (objects) => {
    signal.throwIfAborted();
    for (const object of objects) take(object);
  });
}
