import { stringify } from "yaml";
import { crds } from "../shared/api/crds.ts";
import type { Schema } from "../shared/api/unknown-fields.ts";
import { RebootPolicies } from "../shared/kube/resources.ts";

interface Crd {
  spec: { names: { kind: string }; versions: { schema: { openAPIV3Schema: Schema } }[] };
}

const NAME = "rota-policy-fields";
const HEAD = `# Generated from shared/api by \`npm run generate\`. Do not edit.
# The API server drops a mistyped field unless the client asks it not to. So the CRD keeps such fields, and this
# refuses them, whoever the client is.
{{- if .Values.admissionPolicies }}
`;

/** For each object in the schema, a CEL expression whose value names the mistakes there, or is empty. */
function complaints(
  { properties, items, additionalProperties, ...schema }: Schema,
  value: string,
  path: string,
): string[] {
  if (items) {
    const item = `item${path.split("[]").length}`;
    return complaints(items, item, `${path}[]`).map((each) => `${value}.orValue([]).map(${item}, ${each}).join()`);
  }
  // As a template leaves a label whose value is unset.
  if (additionalProperties)
    return [
      `${value}.orValue({}).filter(k, ${value}.value()[k] == null).map(k, ' "${path}.' + k + '" has no value.').join()`,
    ];
  if (!properties || !schema["x-kubernetes-preserve-unknown-fields"]) return [];
  const known = [...(path ? [] : ["apiVersion", "kind"]), ...Object.keys(properties)].map((key) => `'${key}'`);
  const object = value.includes("?") ? `${value}.orValue({})` : value;
  const prefix = path && `${path}.`;
  return [
    `${object}.filter(k, !(k in [${known.join(", ")}])).map(k, ' unknown field "${prefix}' + k + '".').join()`,
    ...Object.entries(properties).flatMap(([key, child]) => complaints(child, `${value}.?${key}`, prefix + key)),
  ];
}

export function fieldCheck(): Record<string, string> {
  const crd = (crds as Crd[]).find(({ spec }) => spec.names.kind === RebootPolicies.kind);
  const schema = crd?.spec.versions[0]?.schema.openAPIV3Schema ?? {};
  const head = { apiVersion: "admissionregistration.k8s.io/v1" };
  const metadata = { name: NAME, labels: { "app.kubernetes.io/name": "rota" } };
  const rule = { apiGroups: ["rota.dev"], apiVersions: ["*"], resources: [RebootPolicies.plural] };
  const policy = {
    // The coordinator is the real check, so a fault here must not keep anyone from mending a policy.
    failurePolicy: "Ignore",
    matchConstraints: { resourceRules: [{ ...rule, operations: ["CREATE", "UPDATE"] }] },
    // One that was stored with a mistake must still be able to lose its finalizers.
    matchConditions: [{ name: "not-deleted", expression: "!has(object.metadata.deletionTimestamp)" }],
    variables: [{ name: "unknown", expression: complaints(schema, "dyn(object)", "").join("\n+ ") }],
    validations: [
      {
        expression: "variables.unknown == ''",
        messageExpression: "'The policy is not valid:' + variables.unknown + ' See: kubectl explain rebootpolicy.spec'",
      },
    ],
  };
  const documents = [
    { ...head, kind: "ValidatingAdmissionPolicy", metadata, spec: policy },
    {
      ...head,
      kind: "ValidatingAdmissionPolicyBinding",
      metadata,
      spec: { policyName: NAME, validationActions: ["Deny"] },
    },
  ].map((document) => stringify(document, { lineWidth: 0 }));
  return { "manifests/chart/templates/policy-fields.yaml": `${HEAD}${documents.join("---\n")}{{- end }}\n` };
}
