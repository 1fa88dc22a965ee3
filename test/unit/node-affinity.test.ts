import { expect, test } from "vitest";
import { matchesNodeTerms } from "../../shared/kube/selectors.ts";

const node = { name: "a", labels: { zone: "north" } };
const inZone = (zone: string) => ({ matchExpressions: [{ key: "zone", operator: "In", values: [zone] }] });
const named = (name: string) => ({ matchFields: [{ key: "metadata.name", operator: "In", values: [name] }] });

test.each([
  ["no affinity", undefined, true],
  ["one term of two", [inZone("south"), inZone("north")], true],
  ["its name", [named("a")], true],
  ["half of a term", [{ ...inZone("north"), ...named("b") }], false],
  ["no terms", [], false],
  ["an empty term", [{}], false],
  ["a term of empty lists", [{ matchExpressions: [], matchFields: [] }], false],
  ["an empty term beside one that holds", [{}, inZone("north")], true],
])("a node is judged as the scheduler does, given %s", (_, terms, expected) => {
  expect(matchesNodeTerms(terms, node)).toBe(expected);
});
