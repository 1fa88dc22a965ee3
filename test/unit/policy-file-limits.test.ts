import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { MAX_FILE_SIZE, MOST_POLICIES, parsePolicies } from "../../cli/read/policy-file.ts";
import { REPO_ROOT } from "../rig/binaries.ts";

const repeated = (length, line) => Array.from({ length }, (_, index) => line(index)).join("");
const filled = (text) => text.repeat(MAX_FILE_SIZE / text.length);
const policy = (index, spec = "{}") =>
  `{apiVersion: rota.dev/v1, kind: RebootPolicy, metadata: {name: p${index}}, spec: ${spec}}\n`;

test.for([
  ["brackets", filled("["), "limit of 64 levels"],
  ["dashes", filled("- "), "limit of 64 levels"],
  ["commas", `[${filled(",")}`, "limit of 100,000 keys"],
  ["empty lines", filled("\n"), "limit of 50,000 lines"],
  ["empty documents", filled("---\n"), "limit of 2,000 documents"],
  ["anchors and aliases", filled("- &a x\n- *a\n"), "limit of 1,000 anchors"],
  [
    "merges that multiply",
    `- &a0 {x: 1}\n${repeated(40, (i) => `- &a${i + 1} {<<: [*a${i}, *a${i}]}\n`)}`,
    "written out",
  ],
  ["aliases that nest", `- &a0 [x]\n${repeated(99, (i) => `- &a${i + 1} [*a${i}]\n`)}`, "limit of 64 levels"],
  ["small policies", repeated(MOST_POLICIES + 1, (i) => `- ${policy(i)}`), "limit of 500 policies"],
  ["windows", repeated(100, (i) => `- ${policy(i, `{windows: [${"{},".repeat(21)}]}`)}`), "2,000 windows"],
  ["a name in capitals", policy("X"), 'metadata.name is "pX"'],
  ["a template", "metadata: {{ .Values.metadata }}", "Render the template"],
])("a policy file of %s is refused", ([, text, message]) => {
  expect(() => parsePolicies(text)).toThrow(message);
});

test("the most policies, sharing one anchor, are read from beside all of Rota's own manifests", () => {
  const manifests = ["crds", "rota"].map((name) => readFileSync(join(REPO_ROOT, `manifests/generated/${name}.yaml`)));
  const list = repeated(MOST_POLICIES, (i) => `- ${policy(i, i === 0 ? "&spec {maxUnavailable: 3}" : "*spec")}`);
  const policies = parsePolicies([...manifests, list].join("---\n"));
  expect(policies.map(({ spec }) => spec.maxUnavailable)).toEqual(Array(MOST_POLICIES).fill(3));
});
