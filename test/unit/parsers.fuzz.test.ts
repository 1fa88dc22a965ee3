import fc from "fast-check";
import { expect, test } from "vitest";
import { serveFleetLock, zincatiId } from "../../agent/host/fleetlock.ts";
import { parsePolicies } from "../../cli/read/policy-file.ts";
import * as names from "../../shared/api/names.ts";
import { PolicySpec } from "../../shared/api/policy.ts";
import { UserError } from "../../shared/errors.ts";
import { chooseContext } from "../../shared/kube/credentials/context.ts";
import { impersonationOf } from "../../shared/kube/credentials/identity.ts";
import { parseKubeconfig } from "../../shared/kube/credentials/kubeconfig.ts";
import { environmentProxy } from "../../shared/kube/credentials/proxy-rules.ts";
import type { Pod } from "../../shared/kube/objects.ts";
import { podInfoOf } from "../../shared/model/cluster/pod.ts";
import { workloadBlockers, workloadRulesOf } from "../../shared/rules/workload-rules.ts";
import { parseDuration } from "../../shared/time/duration.ts";
import { compileFreeze, compileWindow, type Period, parseWindowText } from "../../shared/time/windows.ts";
import { freePort } from "../rig/ports.ts";
import { silentLog, testMachine } from "./open-host.ts";

const NOW = Date.UTC(2026, 2, 28, 12);
const RUNS = { seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: Number(process.env.FUZZ_RUNS ?? 500) };
const PIECES = [
  ...` \t\n\r\0\u00a0\u200b\u202e\ud800,:-./*?#@&!|>"'[]{}LHWhd019`,
  ...["", "-1", "1e9", "60", "99999999999999999999", "null", "~", "yes", "[]", "{}", "__proto__", "toString"],
  ...["&a ", "*a", "<<: ", "!!binary ", "!!set ", "---\n", "? ", "- ", "{toString: 1}", "[".repeat(40)],
];
/** What JavaScript says when nobody checked the input. */
const CRASH = /is not (a function|iterable)|Cannot (read|convert|destructure)|call stack|Invalid time|\[object /;

/** Random text is refused at its first character, so most inputs are a good one with a few words or letters changed. */
function near(...samples: string[]): fc.Arbitrary<string> {
  const piece = fc.oneof(
    { weight: 5, arbitrary: fc.constantFrom(...PIECES) },
    fc.string({ unit: "binary", maxLength: 3 }),
  );
  const edit = fc.tuple(
    fc.noBias(fc.nat()),
    fc.constantFrom(/(?:)/, /(?=\W)|(?<=\W)/, /(?<=: )|(?=\n)/),
    fc.nat(1),
    piece,
  );
  return fc.tuple(fc.constantFrom(...samples), fc.array(edit, { maxLength: 3 })).map(([sample, edits]) =>
    edits.reduce((text, [position, unit, removed, added]) => {
      const parts = text.split(unit);
      parts.splice(position % (parts.length + 1), removed, added);
      return parts.join("");
    }, sample),
  );
}

/** Every input gives a value that passes `check`, or one short line that says what is wrong. Both must happen. */
function fuzz<T, V>(
  inputs: fc.Arbitrary<T>,
  parse: (input: T) => V,
  check: (value: V, input: T) => void,
  refusal = UserError,
) {
  const seen = new Set<string>();
  const property = fc.property(inputs, (input) => {
    let value: V;
    try {
      value = parse(input);
    } catch (error) {
      expect(error).toBeInstanceOf(refusal);
      expect((error as Error).message).toMatch(/^[^\n]{20,1500}$/);
      expect((error as Error).message).not.toMatch(CRASH);
      return void seen.add("refused");
    }
    seen.add("read");
    check(value, input);
  });
  fc.assert(property, RUNS);
  expect([...seen].sort()).toEqual(["read", "refused"]);
}

function expectSound(period: Period): void {
  const next = period.occurrenceFrom(NOW);
  if (next) expect(next.end).toBeGreaterThan(Math.max(next.start, NOW));
}

const durations = near("1h30m", "0s", "1.5d", "250ms");
const windowTexts = near("Sat,Sun 02:00 4h Europe/Berlin", "Mon-Fri 23:30 90m", "2:00 1d UTC");

test("durations", () => {
  fuzz(durations, parseDuration, (length) => {
    expect(length).toBeGreaterThanOrEqual(0);
    expect(new Date(NOW + length).getTime()).toBe(NOW + length);
  });
});

test("windows and freezes", () => {
  fuzz(windowTexts, parseWindowText, expectSound);
  const window = fc.record({
    days: fc.array(near("Mon-Fri"), { maxLength: 1 }),
    start: near("02:00"),
    duration: durations,
  });
  fuzz(window, (spec) => compileWindow(spec, "window"), expectSound);
  const freeze = fc.record({ firstDay: near("2026-02-28"), lastDay: near("2026-12-31") });
  fuzz(freeze, (spec) => compileFreeze(spec, "freeze"), expectSound);
});

test("cron schedules, which also mean the same to every process", () => {
  const compile = (schedule: string) => compileWindow({ schedule, duration: "1h" }, "window");
  fuzz(
    near("0 3 1 * *", "*/15 1-5 L JAN,jul *", "30 2 * * 6#2", "0 0 ? * 5L", "@weekly"),
    compile,
    (period, schedule) => {
      expectSound(period);
      expect(compile(schedule).occurrenceFrom(NOW)).toEqual(period.occurrenceFrom(NOW));
    },
  );
});

test("app teams' annotations", () => {
  const policy = PolicySpec.parse({});
  const hooks = near("example.com/flushed, drained");
  const annotation = fc.oneof(
    ...Object.entries({
      [names.WINDOW]: windowTexts,
      [names.MIN_SOAK]: durations,
      [names.HOLD]: near("a backup"),
      [names.BEFORE_REBOOT_HOOKS]: hooks,
    }).map(([key, values]) => values.map((value) => ({ [key]: value }))),
  );
  const read = (annotations: object) => {
    const pod = { metadata: { name: "p", namespace: "n", uid: "u", annotations }, spec: {}, status: {} } as Pod;
    const rules = workloadRulesOf([podInfoOf(pod)], new Map(), policy);
    const blockers = workloadBlockers(rules, [], [], NOW);
    if (rules.malformed.length > 0) throw new UserError(blockers[0]?.message);
    return blockers;
  };
  fuzz(annotation, read, (blockers) => {
    for (const { message } of blockers) expect(message).toMatch(/^[^\p{Cc}\p{Bidi_Control}]{1,600}$/u);
  });
});

test("kubeconfigs and NO_PROXY", () => {
  const kubeconfig = `current-context: x
contexts: [{name: x, context: {cluster: c, user: u}}]
clusters:
- name: c
  cluster:
    server: https://cluster.invalid:6443/path
    insecure-skip-tls-verify: true
users:
- name: u
  user:
    token: SECRET
    as: me
    as-user-extra: {reason: [test]}
    exec: {command: login, args: [a], env: [{name: A, value: b}]}
`;
  const read = (text: string) => {
    const context = chooseContext([{ ...parseKubeconfig(text, "config"), file: "config" }]);
    return { ...context, headers: impersonationOf(context.user) };
  };
  fuzz(near(kubeconfig), read, ({ server }) => expect(new URL(`${server}/api`).protocol).toMatch(/^https?:$/));
  const servers = fc.constantFrom("https://10.0.0.1", "https://[fd00::1]:6443", "https://a.example.com");
  fc.assert(
    fc.property(servers, near("10.0.0.0/8", "fd00::/8", "[fd00::1]:6443", ".example.com:443"), (server, NO_PROXY) => {
      expect(["proxy", undefined]).toContain(environmentProxy(server, { HTTPS_PROXY: "proxy", NO_PROXY }));
    }),
    RUNS,
  );
});

test("policy files", () => {
  const policy = `apiVersion: rota.dev/v1
kind: RebootPolicy
metadata:
  name: web
spec:
  nodeSelector: &a
    matchLabels: {pool: web}
  maxUnavailable: 10%
  windows:
  - {days: [Sat], start: "02:00", duration: 4h}
  freezes:
  - firstDay: 2026-12-20
    lastDay: 2027-01-04
  soak:
    minDuration: 5m
`;
  const list = JSON.stringify({
    kind: "List",
    items: [{ apiVersion: "rota.dev/v1", kind: "RebootPolicy", metadata: { name: "a" } }],
  });
  const check = (policies: ReturnType<typeof parsePolicies>) => {
    expect(policies).not.toEqual([]);
    for (const { problem } of policies) expect(problem).toBeUndefined();
  };
  fuzz(near(policy, policy, list), parsePolicies, check, Error);
});

test.for([
  ["deep nesting", "[".repeat(10_000)],
  [
    "aliases that multiply",
    `a0: &a0 [x]\n${Array.from({ length: 40 }, (_, i) => `a${i + 1}: &a${i + 1} [*a${i}, *a${i}]\n`).join("")}`,
  ],
])("YAML with %s is refused", ([, text = ""]) => {
  expect(() => parsePolicies(text)).toThrow(/nested too deeply|alias/);
  expect(() => parseKubeconfig(text, "config")).toThrow(/nested too deeply|alias/);
});

test("a file that is nothing but keys does not hang", () => {
  const text = Array.from({ length: 30_000 }, (_, index) => `k${index}: 1\n`).join("");
  expect(() => parsePolicies(text)).toThrow("k0 is not a field");
});

test("FleetLock bodies get a yes only with this machine's id, and otherwise a refusal with its reason", async () => {
  const { root, signal } = testMachine();
  const [machineId, port] = ["1c09ca98649c4c7abc779cd04c96812e", await freePort()];
  const id = zincatiId(machineId);
  root.write("etc/machine-id", machineId);
  const ask = async () => ({ granted: true as const });
  await serveFleetLock({ listen: { host: "127.0.0.1", port }, hostRoot: root.path, ask, log: silentLog, signal });
  const bodies = fc.oneof(
    near(JSON.stringify({ client_params: { id, group: "default" } })),
    fc.jsonValue().map((value) => JSON.stringify({ client_params: value })),
    fc.uint8Array({ maxLength: 6000, size: "max" }),
  );
  const statuses = new Set<number>();
  const property = fc.asyncProperty(bodies, async (body) => {
    const headers = { "fleet-lock-protocol": "true" };
    const response = await fetch(`http://127.0.0.1:${port}/v1/pre-reboot`, { method: "POST", headers, body });
    const reply = await response.json();
    statuses.add(response.status);
    if (response.ok) expect(JSON.parse(String(body).trim()).client_params.id).toBe(id);
    else expect(reply).toEqual({ kind: expect.any(String), value: expect.stringMatching(/^[A-Z].+\.$/) });
  });
  await fc.assert(property, { ...RUNS, numRuns: RUNS.numRuns / 2 });
  expect([...statuses].sort()).toEqual([200, 400, 403, 413]);
});
