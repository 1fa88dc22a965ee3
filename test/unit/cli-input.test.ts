import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { candidatesFor } from "../../cli/completion/complete.ts";
import { allOptions, commandFirst } from "../../cli/leading-flags.ts";
import { createProgram } from "../../cli/program.ts";
import { parsePolicies, readPolicyFiles } from "../../cli/read/policy-file.ts";
import { tempFolder } from "../rig/janitor.ts";

const program = createProgram();

test.for([
  ["--context x status", "status --context x"],
  ["--context status why a", "why --context status a"],
  ["--context=x -nrota -o json hold a -y", "hold --context=x -nrota -o json a -y"],
  ["-yo json pause", "pause -yo json"],
  ["-n x why -- -a", "why -n x -- -a"],
  ["status --context x", "status --context x"],
  ["--context x --help", "--help"],
  ["-n x --contxt y status", "--contxt y status"],
  ["--context x", ""],
])("rota %s is read as rota %s", ([line = "", meant]) => {
  expect(commandFirst(program, line.split(" ")).join(" ")).toBe(meant);
});

test("no flag takes a value in one command and none in another", () => {
  const options = allOptions(program);
  for (const { long, short, required } of options)
    for (const other of options.filter((each) => each.long === long || (short && each.short === short)))
      expect(other.required, other.flags).toBe(required);
});

test.for([
  ["--context prod ", expect.arrayContaining(["status", "why"])],
  ["--context ", []],
  ["--", expect.arrayContaining(["--context", "--namespace"])],
  ["-o ", expect.arrayContaining(["json"])],
  ["--context prod why ", "node"],
  ["--context = arn : aws : eks @ prod pause ", "policy"],
  ["-n x status --output = ", ["wide", "json", "yaml"]],
  ["why --context = prod ", "node"],
  ["-n x why a ", []],
] as const)('completion of "rota %s"', ([line, expected]) => {
  expect(candidatesFor(program, line.split(" "))).toEqual(expected);
});

const CLEAN = `apiVersion: rota.dev/v1
kind: RebootPolicy
metadata:
  name: web
spec:
  maxUnavailable: 2
  maxUptime: 3d
`;

test.for([
  ["Unavailable: ", "Unavailable:\u00a0", 'Line 6 reads "  maxUnavailable:<no-break space>2"'],
  ["Uptime: ", "Uptime:\u00a0", 'Line 7 reads "  maxUptime:<no-break space>3d"'],
  ["name: ", "name:\u202f", 'Line 4 reads "  name:<U+202F>web"'],
  ["  maxUp", "\u00a0\u00a0maxUp", 'Line 7 reads "<no-break space><no-break space>maxUptime: 3d"'],
  ["kind", "\u200bkind", 'Line 2 reads "<U+200B>kind: RebootPolicy"'],
  ["  name", "\tname", 'Line 4 reads "<tab>name: web"'],
  ["3d", "3d: 4d # a\u00a0note", 'Line 7 reads "  maxUptime: 3d: 4d # a<no-break space>note". Correct the YAML'],
  ["maxUptime", "maxUnavailable", 'given twice. Line 7 reads "  maxUnavailable: 3d"'],
  ["3d", "&a [*a]", "*a is inside what it stands for"],
])("a policy file with %j as %j is refused with: %s", ([clean = "", typed = "", message]) => {
  for (const ending of ["\n", "\r\n"])
    expect(() => parsePolicies(CLEAN.replace(clean, typed).replaceAll("\n", ending))).toThrow(message);
});

test("like kubectl, plan -f takes UTF-16 with its mark, a lone CR, and yes for true", async () => {
  const path = join(tempFolder("policy"), "policy.yaml");
  writeFileSync(
    path,
    Buffer.from(`\ufeff${CLEAN}  drain: {excludeFromLoadBalancers: yes}\n`.replaceAll("\n", "\r"), "utf16le"),
  );
  expect(await readPolicyFiles([path])).toEqual(parsePolicies(`${CLEAN}  drain: {excludeFromLoadBalancers: true}\n`));
});
