import * as z from "zod";
import { NodeReboots, RebootPolicies, type Resource } from "../kube/resources.ts";
import { NodeRebootStatus } from "./node-reboot.ts";
import { PolicySpec, PolicyStatus } from "./policy.ts";
import { KEEPS_UNKNOWN_FIELDS, keepingMistakes } from "./unknown-fields.ts";

type Column = [name: string, jsonPath: string, type?: string, priority?: number];

const WIDE = 1;

/**
 * The schema as people write it, in the structural form that the API server wants. It has no defaults: the API server
 * would write them into each policy, where they would outlive a release that changes them.
 */
function structural(schema: z.ZodType): object {
  return z.toJSONSchema(schema, {
    target: "openapi-3.0",
    io: "input",
    unrepresentable: "any",
    override: ({ jsonSchema }) => {
      if (jsonSchema.properties) delete jsonSchema.additionalProperties;
      if (jsonSchema["x-kubernetes-int-or-string"]) delete jsonSchema.anyOf;
      // The API server's own words for a failed pattern are the pattern, which helps nobody.
      if (jsonSchema.pattern && jsonSchema.form) {
        const rule = {
          rule: `self.matches(r'${jsonSchema.pattern.replaceAll("\\/", "/")}')`,
          message: `must be ${jsonSchema.form}`,
        };
        jsonSchema["x-kubernetes-validations"] = [
          rule,
          ...((jsonSchema["x-kubernetes-validations"] ?? []) as object[]),
        ];
        delete jsonSchema.pattern;
      }
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
      if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
      if (jsonSchema.default !== undefined && typeof jsonSchema.default !== "object")
        jsonSchema.description = `${jsonSchema.description} Default: ${jsonSchema.default}.`;
      delete jsonSchema.default;
      delete jsonSchema.form;
      delete jsonSchema.propertyNames;
    },
  });
}

function crd({ kind, plural }: Resource, description: string, properties: object, columns: Column[]): object {
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.rota.dev` },
    spec: {
      group: "rota.dev",
      scope: "Cluster",
      names: { kind, plural, singular: kind.toLowerCase(), categories: ["rota"] },
      versions: [
        {
          name: "v1",
          served: true,
          storage: true,
          subresources: { status: {} },
          schema: {
            openAPIV3Schema: {
              type: "object",
              description,
              properties,
              ...("spec" in properties && KEEPS_UNKNOWN_FIELDS),
            },
          },
          additionalPrinterColumns: [...columns, ["Age", ".metadata.creationTimestamp", "date"]].map(
            ([name, jsonPath, type = "string", priority]) => ({ name, jsonPath, type, ...(priority && { priority }) }),
          ),
        },
      ],
    },
  };
}

/** An agent's write is refused if it has a field that the CRD lacks, and one of 0.1.0 may have a turn to finish. */
const HostRecord = NodeRebootStatus.shape.host.unwrap();
const WrittenStatus = NodeRebootStatus.extend({
  host: HostRecord.extend({ features: z.array(z.string()).optional().describe("No longer read.") })
    .describe(HostRecord.description ?? "")
    .optional(),
});

export const crds: object[] = [
  crd(
    RebootPolicies,
    "When and how fast a set of nodes may reboot.",
    {
      // The name becomes a label's value on the policy's slots.
      metadata: { type: "object", properties: { name: { type: "string", maxLength: 63 } } },
      spec: keepingMistakes(structural(PolicySpec)),
      status: structural(PolicyStatus),
    },
    [
      ["Nodes", ".status.selected", "integer"],
      ["Up to date", ".status.upToDate", "integer"],
      ["Waiting", ".status.waiting", "integer"],
      ["In turn", ".status.inTurn", "integer"],
      ["Stalled", ".status.stalled", "integer"],
      ["Valid", '.status.conditions[?(@.type=="Valid")].status'],
      ["Next window", ".status.nextWindow"],
      ["Problem", '.status.conditions[?(@.type=="Valid")].message', "string", WIDE],
    ],
  ),
  crd(
    NodeReboots,
    "One node's need for a reboot, its turn and its last few turns.",
    { status: structural(WrittenStatus) },
    [
      ["Phase", ".status.phase"],
      // Two dots: the coordinator's field while the node waits, and the turn's own during a turn.
      ["Waiting for", ".status..waitingFor"],
      ["Version", ".status.host.version"],
      ["Target", ".status.need.targetVersion"],
      ["Policy", ".status.assignment.policy"],
      ["Stalled", '.status.conditions[?(@.type=="Stalled")].status', "string", WIDE],
      ["Detail", '.status.conditions[?(@.type=="Progressing")].message', "string", WIDE],
    ],
  ),
];
