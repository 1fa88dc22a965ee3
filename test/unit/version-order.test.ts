import { expect, test } from "vitest";
import { compareVersions, isAtMost, isNamedBy, isSameVersion } from "../../shared/rules/version-order.ts";

test.for([
  ["Flatcar", "3975.2.2 4081.2.9 4081.2.10 4081.3.0 4230.0.0-rc2 4230.0.0-rc10 4230.0.0 10000.0.0"],
  ["Flatcar's nightlies", "4229.0.0 4230.0.0+nightly-20250130-2100 4230.0.0+nightly-20250131-2100 4230.0.1"],
  ["Fedora CoreOS", "41.20241215.3.0 41.20250105.3.0 41.20250105.2.1 41.20250117.1.0 42.20250110.1.0"],
  ["bootc", "9.20250101.0 9.20250101.1 9.20250102.0 10.20241201.0"],
  ["Ubuntu", "22.04 22.10 24.04 24.04.1"],
])("the versions of %s are in order", ([, list = ""]) => {
  const versions = list.split(" ");
  for (const [i, a] of versions.entries())
    expect(versions.map((b) => Math.sign(compareVersions(a, b)))).toEqual(versions.map((_, j) => Math.sign(i - j)));
});

test("a stream says nothing of age, but is part of a version's name", () => {
  expect(compareVersions("41.20250105.2.0", "41.20250105.3.0")).toBe(0);
  expect(isSameVersion("41.20250105.2.0", "41.20250105.3.0")).toBe(false);
});

test.for<[string, string, boolean]>([
  ["4230.2.1", "4230.2.1", true],
  ["4230.2.1", "v4230.2.1", true],
  ["4230.2.1", "4230.2", true],
  ["4230.2.1+nightly-1", "4230.2.1", true],
  ["4230.2.1+nightly-1", "4230.2.1+nightly-2", false],
  ["4230.2.10", "4230.2.1", false],
  ["4230.20.1", "4230.2", false],
  ["4230.2.1", "4230.2.0", false],
  ["41.20250105.3.0", "41.20250105", true],
])("%s is named by %s: %s", ([version, name, expected]) => {
  expect(isNamedBy(version, name)).toBe(expected);
});

test.for<[string, string, boolean | undefined]>([
  ["4230.3.0", "4230.3.0", true],
  ["4230.2.10", "4230.2.9", false],
  ["4230.2.9", "4230.2.10", true],
  ["4230.2.9", "4230", true],
  ["4231.0.0", "4230", false],
  ["41.20250105.3.0", "41.20250105.2.0", true],
  ["41.20250117.1.0", "41.20250105.3.0", false],
  ["40.20241019.3.0", "41", true],
  ["42.20250110.1.0", "41", false],
  ["41.20250105.3.0", "4230.3.0", undefined],
  ["41.20250105.3.0", "4230", undefined],
  ["4230.3.0", "41.20250105.3.0", undefined],
  ["rawhide", "41", undefined],
  ["4230.3.0", "latest", undefined],
])("%s is at most %s: %s", ([version, bound, expected]) => {
  expect(isAtMost(version, bound)).toBe(expected);
});
