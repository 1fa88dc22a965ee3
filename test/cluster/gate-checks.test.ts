import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { checkGate } from "../../coordinator/gates/check.ts";
import { connect } from "../../shared/kube/connect.ts";
import { ConfigMaps, Secrets } from "../../shared/kube/resources.ts";
import { Prometheus, serve } from "../rig/prometheus.ts";
import { tokenFor } from "../rig/rota-process.ts";
import { installedPlane } from "../rig/simulate.ts";

const namespace = "rota-system";
const PASSED = { passed: true };
const shut = (words) => ({ passed: false, message: expect.stringContaining(words), unblockedBy: expect.any(String) });

async function gates(t) {
  const plane = await installedPlane(t);
  const check = (gate, api = plane.api) => checkGate({ name: "g", ...gate }, { api, namespace, signal: t.signal });
  return { plane, check };
}

test("an alert gate is shut by firing alerts with all its labels, and by no others", async (t) => {
  const [{ check }, prometheus] = await Promise.all([gates(t), Prometheus.start(t)]);
  const noAlerts = (labels) => check({ prometheus: { url: `${prometheus.url}/`, noAlerts: labels } });
  expect(await noAlerts({})).toEqual(PASSED);

  await prometheus.setAlerts(
    { name: "DiskFull", labels: { severity: "critical", team: 'a "quoted" \\ name' } },
    { name: "CephDown", labels: { severity: "critical", team: "storage" } },
    { name: "Slow", labels: { severity: "warning" }, pending: true },
  );
  expect(await noAlerts({ severity: "critical" })).toEqual(shut("firing alerts: CephDown, DiskFull."));
  expect(await noAlerts({ team: 'a "quoted" \\ name' })).toEqual(shut("firing alerts: DiskFull."));
  expect(await noAlerts({ severity: "critical", team: "web" })).toEqual(PASSED);
  expect(await noAlerts({ severity: "warning" })).toEqual(PASSED);

  await prometheus.daemon.kill();
  expect(await noAlerts({ severity: "warning" })).toEqual(shut("ECONNREFUSED"));
});

test("a query gate passes only on samples that are all true, and says the same each time", async (t) => {
  const [{ check }, { url }] = await Promise.all([gates(t), Prometheus.start(t)]);
  const cases = {
    "vector(2) > 1": PASSED,
    "1 + 1": PASSED,
    "vector(time()) < 1": shut("no samples"),
    no_such_metric: shut("no samples"),
    "vector(time()) < bool 1": shut("0 or NaN"),
    'vector(1) or label_replace(vector(0), "a", "b", "", "")': shut("0 or NaN"),
    "vector(0/0)": shut("0 or NaN"),
    "vector(1)[5m:]": shut("did not answer with samples"),
    "sum(": shut("parse error"),
  };
  for (const [query, expected] of Object.entries(cases)) {
    const result = await check({ prometheus: { url, query } });
    expect(result, query).toEqual(expected);
    expect(await check({ prometheus: { url, query } })).toEqual(result);
  }
  expect(await check({ prometheus: { url: `${url}/wrong`, query: "1" } })).toEqual(shut("404"));
});

test("a token and a CA come from a Secret, are read afresh, and are never shown", async (t) => {
  const [{ plane, check }, prometheus] = await Promise.all([gates(t), Prometheus.start(t)]);
  const url = await prometheus.guardedBy(t, "hunter2", plane);
  const gate = { prometheus: { url, noAlerts: {}, secretName: "prom" } };
  const store = (stringData) => plane.api.patch(Secrets, { namespace, name: "prom" }, { stringData });

  expect(await check(gate)).toEqual(shut("the Secret rota-system/prom does not exist"));
  await plane.api.create(Secrets, { metadata: { namespace, name: "prom" } });
  expect(await check(gate)).toEqual(shut("neither token nor ca.crt"));
  await store({ token: "hunter1" });
  expect(await check(gate)).toEqual(shut("CERT"));
  await store({ "ca.crt": readFileSync(plane.caFile, "utf8") });
  expect(await check(gate)).toEqual(shut("401"));
  await store({ token: "hunter2\nhunter3" });
  expect(JSON.stringify(await check(gate))).toMatch(/^{"passed":false(?!.*hunter)/);
  await store({ token: "hunter2\n" });
  expect(await check(gate)).toEqual(PASSED);
});

test("a token goes only over https, or to an address that its Secret names", async (t) => {
  const { plane, check } = await gates(t);
  const heard = [];
  const listener = ({ headers }, response) => response.end("[]", () => heard.push(headers.authorization));
  const [plain, other] = [await serve(t, listener), await serve(t, listener)];
  const tls = await serve(t, listener, { cert: readFileSync(plane.caFile), key: readFileSync(plane.keyFile) });
  const key = { namespace, name: "am" };
  const gate = (url) => check({ alertmanager: { url, secretName: key.name } });
  const stringData = { token: "hunter2", "ca.crt": readFileSync(plane.caFile, "utf8") };
  await plane.api.create(Secrets, { metadata: key, stringData });

  expect(await gate(plain)).toEqual(shut(`may not go to ${plain}`));
  expect(await gate(tls)).toEqual(PASSED);
  await plane.api.patch(Secrets, key, { stringData: { url: `https://am.example.com\r\n${plain}/\r\n` } });
  expect(await gate(`${plain}/alertmanager`)).toEqual(PASSED);
  for (const url of [other, tls]) expect(await gate(url)).toEqual(shut(`may not go to ${url}`));
  expect(heard).toEqual(["Bearer hunter2", "Bearer hunter2"]);
});

test("a server that hangs, floods, redirects or gives half an answer keeps the gate shut", async (t) => {
  const { check } = await gates(t);
  const noSamples = { status: "success", data: { resultType: "vector", result: [] } };
  const healthy = await serve(t, (_, response) => response.end(JSON.stringify(noSamples)));
  const servers = {
    "no answer within 10s": (_, response) => response.write("{"),
    "larger than 4 MiB": (_, response) => response.end(" ".repeat(5 * 2 ** 20) + JSON.stringify(noSamples)),
    "answered 302": (_, response) => response.writeHead(302, { location: healthy }).end(),
    "did not answer with samples": (_, response) => response.end("<html>Please log in</html>"),
    "may be partial": (_, response) => response.end(JSON.stringify({ ...noSamples, warnings: ["a store is down"] })),
    ECONNRESET: (_, response) => response.write("{", () => response.destroy()),
  };
  expect(await check({ prometheus: { url: healthy, noAlerts: {} } })).toEqual(PASSED);
  for (const [words, listener] of Object.entries(servers)) {
    expect(await check({ prometheus: { url: await serve(t, listener), noAlerts: {} } })).toEqual(shut(words));
  }
});

test("a resource gate needs an object, and every match on every object to be equal", async (t) => {
  const { plane, check } = await gates(t);
  const gate = (fields) =>
    check({ resource: { apiVersion: "v1", kind: "ConfigMap", jsonPath: "{.data.health}", equals: "OK", ...fields } });
  const create = (namespace, data) => plane.api.create(ConfigMaps, { metadata: { namespace, name: "ceph" }, data });

  expect(await gate({ name: "ceph" })).toEqual(shut("there is no ConfigMap named ceph"));
  await create("default", { health: "OK" });
  expect(await gate({ name: "ceph" })).toEqual(PASSED);
  expect(await gate({ name: "ceph", jsonPath: "{.data.helth}" })).toEqual(shut("matches nothing"));
  await create("kube-public", { health: "WARN" });
  expect(await gate({ name: "ceph" })).toEqual(shut('is not "OK" in ConfigMap kube-public/ceph'));
  expect(await gate({ name: "ceph", namespace: "default" })).toEqual(PASSED);
  expect(await gate({ kind: "Namespace", jsonPath: "{.status.phase}", equals: "Active" })).toEqual(PASSED);
  expect(await gate({ apiVersion: "ceph.rook.io/v1", kind: "CephCluster" })).toEqual(shut("no kind CephCluster"));
});

test("a resource gate that the coordinator may not read names the missing right", async (t) => {
  const { plane, check } = await gates(t);
  const token = await tokenFor(plane.api, "coordinator");
  const coordinator = connect({ kubeconfig: plane.writeKubeconfig("gates", { token }) });
  t.onTestFinished(coordinator.close);
  const resource = { apiVersion: "v1", kind: "LimitRange", jsonPath: "{.spec}", equals: "" };
  expect(await check({ resource }, coordinator.api)).toEqual(shut('cannot list resource "limitranges"'));
});
