import * as z from "zod";
import { exactlyOne, Name, rule, text } from "./policy-fields.ts";

/** The parts of a policy that have the coordinator call out: gates and silences. */

const BaseUrl = text("^https?://[^\\s]+$", "an http or https URL", 2048).describe("The server's base URL.");
const SecretName = Name.optional().describe(
  "A Secret in Rota's namespace, with any of `token`, `ca.crt` and `url` (the servers that may have the token).",
);

const PrometheusGate = exactlyOne(
  z.strictObject({
    url: BaseUrl,
    noAlerts: z
      .record(z.string(), z.string())
      .optional()
      .describe("Passes while no firing alert has all these labels."),
    query: z.string().min(1).max(4096).optional().describe("Passes while it returns samples, none of them 0 or NaN."),
    secretName: SecretName,
  }),
  "noAlerts",
  "query",
);

const ResourceGate = z.strictObject({
  apiVersion: Name.describe("Such as `ceph.rook.io/v1`."),
  kind: Name.describe("Such as `CephCluster`."),
  namespace: Name.optional().describe("Default: every namespace."),
  name: Name.optional().describe("Default: every object of the kind."),
  jsonPath: z.string().min(1).max(1024).describe("As in kubectl, such as `{.status.ceph.health}`."),
  equals: z.string().max(1024).describe("What every match on every object must be."),
});

const AlertmanagerGate = z.strictObject({
  url: BaseUrl,
  noAlerts: z
    .record(z.string(), z.string())
    .optional()
    .describe("Passes while no alert has all these labels, except silenced and inhibited ones. Default: any alert."),
  secretName: SecretName,
});

export const Gate = rule(
  z.strictObject({
    name: Name.describe("Shown in wait reasons."),
    prometheus: PrometheusGate.optional().describe("Asks Prometheus."),
    alertmanager: AlertmanagerGate.optional().describe("Asks Alertmanager."),
    resource: ResourceGate.optional().describe("Reads a field of other objects."),
  }),
  "(has(self.prometheus) ? 1 : 0) + (has(self.alertmanager) ? 1 : 0) + (has(self.resource) ? 1 : 0) == 1",
  "must have exactly one of prometheus, alertmanager and resource",
  ({ prometheus, alertmanager, resource }) => [prometheus, alertmanager, resource].filter(Boolean).length === 1,
);

export const SilenceRule = z.strictObject({
  url: BaseUrl,
  nodeLabel: text("^[A-Za-z_][A-Za-z0-9_]*$", "the name of an alert's label, such as node", 253)
    .default("node")
    .describe("The label of an alert that holds its node's name."),
  matchers: z
    .record(z.string(), z.string())
    .optional()
    .describe("Silences only alerts that also have all these labels."),
  secretName: SecretName,
});

export type Gate = z.output<typeof Gate>;
export type SilenceRule = z.output<typeof SilenceRule>;
