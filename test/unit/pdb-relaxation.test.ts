import { expect, test } from "vitest";
import type { Pdb, PdbSpec } from "../../shared/kube/objects.ts";
import { hasLapsed, relaxPatch, restorePatch, type SpecChange } from "../../shared/marks/relaxed-pdb.ts";
import { patched, pdb } from "./drain-fixtures.ts";

const GITOPS = { manager: "gitops", operation: "Apply", time: "2030-01-01T00:00:00Z", fieldsV1: { "f:spec": {} } };
const NARROWED = {
  matchLabels: { app: "db" },
  matchExpressions: [{ key: "pod", operator: "NotIn", values: ["db-0"] }],
};

function owned(spec: PdbSpec): Pdb {
  return pdb(spec, [1, 1, 1], { annotations: { note: "ours" }, managedFields: [GITOPS] });
}

function relaxed(start: Pdb, ...changes: SpecChange[]): Pdb {
  return changes.reduce((current, change) => patched(current, relaxPatch(current, change)), start);
}

function restored(current: Pdb): Pdb {
  const patch = restorePatch(current);
  return patch ? restored(patched(current, patch)) : current;
}

test.for<[string, PdbSpec, SpecChange[]]>([
  ["a percentage", { minAvailable: "100%" }, [{ minAvailable: 0, maxUnavailable: null }]],
  ["a zero", { maxUnavailable: 0 }, [{ maxUnavailable: 1 }]],
  ["one field swapped for the other", { maxUnavailable: 1 }, [{ minAvailable: 1, maxUnavailable: null }]],
  ["an absent field", { minAvailable: 1 }, [{ unhealthyPodEvictionPolicy: "AlwaysAllow" }]],
  ["a selector with no expressions", { minAvailable: 1 }, [{ selector: NARROWED }]],
  ["three changes in a row", { minAvailable: 3 }, [{ minAvailable: 2 }, { selector: NARROWED }, { minAvailable: 1 }]],
])("%s is restored exactly (G5)", ([, spec, changes]) => {
  const during = relaxed(owned(spec), ...changes);
  expect(during.spec).not.toEqual(owned(spec).spec);
  expect(hasLapsed(during)).toBe(false);
  expect(restored(during)).toEqual(owned(spec));
});

test("a restore that was cut short is seen as unfinished (G6)", () => {
  const during = relaxed(owned({ maxUnavailable: 0 }), { maxUnavailable: 1 });
  const half = patched(during, restorePatch(during));
  expect(half.spec.maxUnavailable).toBe(0);
  expect(hasLapsed(half)).toBe(true);
});

test("what the owner has changed stays, and the rest goes back", () => {
  const during = relaxed(owned({ maxUnavailable: 0 }), { maxUnavailable: 1 }, { selector: NARROWED });
  const edited = patched(during, { spec: { maxUnavailable: null, minAvailable: 2 } });
  expect(hasLapsed(edited)).toBe(true);
  expect(restored(edited)).toEqual(owned({ minAvailable: 2 }));
});

test("fields go back to their manager, unless it has written since", () => {
  const during = relaxed(owned({ maxUnavailable: 0 }), { maxUnavailable: 1 });
  const managersAfter = (entry: object) => {
    const managedFields = [entry, { manager: "rota-reaper", operation: "Update" }];
    return restored(patched(during, { metadata: { managedFields } })).metadata.managedFields;
  };
  const later = { ...GITOPS, time: "2030-01-02T00:00:00Z", fieldsV1: {} };

  expect(managersAfter({ ...GITOPS, fieldsV1: {} })).toEqual([GITOPS]);
  expect(managersAfter(later)).toEqual([later]);
});

test.for([
  ["server-side apply", { managedFields: [{ ...GITOPS, fieldsV1: { "f:spec": { "f:maxUnavailable": {} } } }] }],
  [
    "kubectl apply",
    { annotations: { "kubectl.kubernetes.io/last-applied-configuration": '{"spec":{"maxUnavailable":1}}' } },
  ],
])("an owner who sets the relaxed value too, by %s, keeps it (G5)", ([, metadata]) => {
  const during = relaxed(owned({ maxUnavailable: 0 }), { maxUnavailable: 1 });
  expect(restored(patched(during, { metadata })).spec.maxUnavailable).toBe(1);
});
