import { expect, test } from "vitest";
import { failureKindOf } from "../../agent/sources/attempts.ts";
import { timeoutAdvice } from "../../agent/turn/drain/evictions.ts";
import { isParticular } from "../../coordinator/failure-log.ts";
import { ApiError } from "../../shared/kube/transport.ts";
import { pdb, pod } from "./drain-fixtures.ts";

test.for([
  [401, "ValidatingAdmissionPolicy 'freeze' with binding 'freeze' denied request: no", "Refused", true],
  [429, 'admission webhook "quota.example.com" denied the request: later', "Refused", true],
  [500, 'admission webhook "rules.example.com" denied the request: no', "Refused", true],
  [500, "conversion webhook for db.io/v1, Kind=Cluster failed: connection refused", "WebhookDown", true],
  [401, "Unauthorized", "Unknown", false],
  [429, "Too many requests, please try again later.", "Unknown", false],
] as const)("an answer of %i, %s", ([code, message, kind, concernsOneObject]) => {
  const error = new ApiError({ code, message });
  expect([failureKindOf(error), isParticular(error)]).toEqual([kind, concernsOneObject]);
});

const ownerReferences = [{ apiVersion: "example.com/v1", kind: "Disk", name: "d", uid: "d", controller: true }];
const closed = (metadata = {}) => pdb({ minAvailable: 1 }, [1, 1, 1], metadata);
const [plain, operated] = [pod("db-0"), pod("db-0", { metadata: { ownerReferences } })];

test.for([
  ["an ordinary PDB", plain, [closed()], true],
  ["a PDB with an owner", plain, [closed({ ownerReferences })], false],
  ["a PDB that opted out", plain, [closed({ annotations: { "rota.dev/no-reap": "true" } })], false],
  ["a PDB over a custom resource's pod", operated, [closed()], false],
  ["a webhook that guards a custom resource's pod", operated, [], false],
  ["a PDB that was handed back", operated, [closed({ annotations: { "rota.dev/reap": "true" } })], true],
] as const)("whether a drain that times out behind %s advises rebooting anyway", ([, kept, pdbs, advises]) => {
  const web = pod("web-0");
  const evictions = new Map([web, kept].map(({ metadata }) => [metadata.uid, { refusal: { kind: "Pdb" } }]));
  expect(timeoutAdvice([web, kept], { evictions, pdbs }).includes("timeoutPolicy: Continue")).toBe(advises);
});
