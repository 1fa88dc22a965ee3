import { expect, test } from "vitest";
import { serveFleetLock } from "../../agent/host/fleetlock.ts";
import { freePort } from "../rig/ports.ts";
import { silentLog, testMachine } from "./open-host.ts";

// A known pair: a machine id, and the id that Zincati derives from it.
const MACHINE_ID = "1c09ca98649c4c7abc779cd04c96812e";
const ID = "978a225b3d7b40e9acd7ce9b62f68444";
const params = (id = ID, group = "default") => JSON.stringify({ client_params: { id, group } });

async function serve(verdict, { host = "127.0.0.1", machineId = MACHINE_ID, port = undefined } = {}) {
  const { root, signal } = testMachine();
  root.write("etc/machine-id", `${machineId}\n`);
  const server = { asked: 0, port: port ?? (await freePort()), call };
  async function ask() {
    server.asked++;
    return verdict();
  }
  async function call(path, request = {}) {
    const sent = {
      method: "POST",
      headers: { "fleet-lock-protocol": "true" },
      body: Buffer.from(params()),
      ...request,
    };
    const response = await fetch(`http://127.0.0.1:${server.port}/v1/${path}`, sent);
    return { status: response.status, ...(await response.json()) };
  }
  await serveFleetLock({ listen: { host, port: server.port }, hostRoot: root.path, ask, log: silentLog, signal });
  return server;
}
const yes = () => ({ granted: true });

test("pre-reboot gets the agent's answer, in the protocol's form", async () => {
  const verdicts = [{ granted: false, kind: "outside_window", reason: "Opens on Saturday." }, yes()];
  const { call } = await serve(() => verdicts.shift());
  expect(await call("pre-reboot")).toEqual({ status: 423, kind: "outside_window", value: "Opens on Saturday." });
  expect(await call("pre-reboot")).toEqual({ status: 200 });
});

test("an agent that cannot tell does not say yes", async () => {
  const { call } = await serve(() => Promise.reject(new Error("The API server is away")));
  expect(await call("pre-reboot")).toEqual({ status: 500, kind: "internal_error", value: "The API server is away" });
});

test("steady-state is answered without troubling the agent", async () => {
  const server = await serve(yes);
  expect(await server.call("steady-state")).toEqual({ status: 200 });
  expect(server.asked).toBe(0);
});

test.each([
  ["another machine's id", { body: params("0".repeat(32)) }, 403, "unknown_id"],
  ["the id in upper case", { body: params(ID.toUpperCase()) }, 403, "unknown_id"],
  ["no protocol header", { headers: {} }, 400, "missing_header"],
  ["an oversized body", { body: params() + " ".repeat(1_000_000) }, 413, "body_too_large"],
  ["no JSON", { body: "id=1" }, 400, "decode_error"],
  ["null", { body: "null" }, 400, "decode_error"],
  ["an empty group", { body: params(ID, "") }, 400, "decode_error"],
  ["GET", { method: "GET", body: undefined }, 405, "method_not_allowed"],
])("a call with %s is refused, and asks for no reboot", async (_, request, status, kind) => {
  const server = await serve(yes);
  for (const path of ["pre-reboot", "steady-state"]) {
    expect(await server.call(path, request)).toEqual({ status, kind, value: expect.stringMatching(/./) });
  }
  expect(server.asked).toBe(0);
});

test("an unknown path is no yes", async () => {
  expect(await (await serve(yes)).call("reboot")).toMatchObject({ status: 404, kind: "not_found" });
});

test("it refuses to start off loopback, without a machine id or on a busy port", async () => {
  // The machine id is bad too, so nothing would listen even if the first check were broken.
  for (const host of ["0.0.0.0", "", "::", "127.example"]) {
    await expect(serve(yes, { host, machineId: "" })).rejects.toThrow("not a loopback address");
  }
  await expect(serve(yes, { machineId: "uninitialized" })).rejects.toThrow("/etc/machine-id");
  const { port } = await serve(yes);
  await expect(serve(yes, { port })).rejects.toThrow("Choose a free port");
});
