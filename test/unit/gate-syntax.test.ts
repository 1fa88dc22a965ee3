import { expect, test } from "vitest";
import { gateProblem } from "../../coordinator/planner/policy/gate-syntax.ts";
import { compileJsonPath } from "../../coordinator/planner/policy/json-path.ts";

const object = {
  metadata: { labels: { "example.com/tier": "gold", "blue-green": "blue" } },
  spec: { paused: false, replicas: 3, zones: ["a", "b"] },
  status: {
    conditions: [
      { type: "Ready", status: "True", load: 0.5 },
      { type: "example.com/Synced", status: "False", load: 2 },
    ],
  },
};

test.each([
  ["{.spec.replicas}", ["3"]],
  [".spec.paused", ["false"]],
  ["{$.spec.zones[*]}", ["a", "b"]],
  ["{.spec.zones}", ['["a","b"]']],
  ["{ .spec.zones[-1] }", ["b"]],
  ["{.metadata.labels.blue-green}", ["blue"]],
  ["{.metadata.labels.example\\.com/tier}", ["gold"]],
  ["{.metadata.labels['example\\.com/tier']}", ["gold"]],
  ['{.status.conditions[?(@.type=="Ready")].status}', ["True"]],
  ["{.status.conditions[?(@.type == 'example.com/Synced')].status}", ["False"]],
  ["{.status.conditions[?(@.load<1.5)].type}", ["Ready"]],
  ["{..replicas}", ["3"]],
  ["{.status.missing}", []],
])("%s gives %j", (path, matches) => {
  expect(compileJsonPath(path)(object)).toEqual(matches);
});

const resource = { apiVersion: "v1", kind: "ConfigMap", jsonPath: "{.data.go}", equals: "yes" };

test.each([
  [{ resource: { ...resource, jsonPath: "{.data.go" } }, "gates[0].resource.jsonPath"],
  [{ resource: { ...resource, jsonPath: "{.a}{.b}" } }, "gates[0].resource.jsonPath"],
  [{ resource: { ...resource, jsonPath: "{range .items[*]}{.a}{end}" } }, "gates[0].resource.jsonPath"],
  [{ resource: { ...resource, apiVersion: "apps/v1/deployments" } }, "gates[0].resource.apiVersion"],
  [{ resource: { ...resource, kind: "Secret" } }, "gates[0].resource.kind"],
  [{ prometheus: { url: "http://:9090", noAlerts: {} } }, "gates[0].prometheus.url"],
  [{ prometheus: { url: "http://me:hunter2@127.0.0.1", noAlerts: {} } }, "gates[0].prometheus.url: holds credentials"],
  [{}, "exactly one"],
])("the gate %j is refused by field", (gate, expected) => {
  const problem = gateProblem({ name: "g", ...gate }, "gates[0]");
  expect(problem).toContain(expected);
  expect(problem).not.toContain("hunter2");
});
