import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { execa } from "execa";
import { expect, test, vi } from "vitest";
import { exchange } from "../../coordinator/remote/exchange.ts";
import { binary } from "../rig/binaries.ts";
import { tempFolder } from "../rig/janitor.ts";
import { serve } from "../rig/prometheus.ts";

const HOST = "hooks.invalid";

/** Sets a variable to a proxy that leads only to `upstream`, or without one never answers. */
async function proxyIn(t, variable: string, upstream?: string) {
  const seen = { tunnels: [], open: 0 };
  const proxy = createServer().on("connect", ({ url }, client) => {
    seen.tunnels.push(url);
    seen.open++;
    client.on("error", () => {}).on("end", () => seen.open--);
    if (!upstream) return void client.resume();
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    const server = connect(Number(new URL(upstream).port), "127.0.0.1").on("error", () => {});
    client.pipe(server).pipe(client);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  vi.stubEnv(variable, `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`);
  vi.stubEnv("NO_PROXY", "example.invalid");
  t.onTestFinished(() => {
    vi.unstubAllEnvs();
    proxy.close();
  });
  return seen;
}

test("a call goes through HTTPS_PROXY, and still checks the server's certificate", async (t) => {
  const [keyFile, certFile] = ["key", "cert"].map((name) => join(tempFolder("proxy"), name));
  const subject = ["-subj", `/CN=${HOST}`, "-addext", `subjectAltName=DNS:${HOST}`];
  const files = ["-keyout", keyFile, "-out", certFile];
  await execa(await binary("openssl"), ["req", "-x509", "-newkey", "ed25519", "-nodes", ...subject, ...files]);
  const tls = { key: readFileSync(keyFile), cert: readFileSync(certFile) };
  const seen = await proxyIn(t, "HTTPS_PROXY", await serve(t, (request, response) => request.pipe(response), tls));
  const post = (ca) =>
    exchange(new URL(`https://${HOST}/s3cret`), { method: "POST", headers: {}, body: { a: 1 }, ca, signal: t.signal });

  expect(await text(await post(tls.cert.toString()))).toBe('{"a":1}');
  await expect(post(undefined)).rejects.toMatchObject({ code: "DEPTH_ZERO_SELF_SIGNED_CERT" });
  expect(seen.tunnels).toEqual([`${HOST}:443`, `${HOST}:443`]);
});

test("a proxy that never answers is let go when the call is given up", async (t) => {
  const seen = await proxyIn(t, "HTTP_PROXY");
  const over = new AbortController();
  const call = exchange(new URL(`http://${HOST}`), { method: "GET", headers: {}, signal: over.signal });
  await expect.poll(() => seen).toEqual({ tunnels: [`${HOST}:80`], open: 1 });
  over.abort();
  await expect(call).rejects.toThrow("abort");
  await expect.poll(() => seen.open).toBe(0);
});
