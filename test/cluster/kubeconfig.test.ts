import { copyFileSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { execa } from "execa";
import { join as shellLine } from "shlex";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { connect } from "../../shared/kube/connect.ts";
import { Nodes } from "../../shared/kube/resources.ts";
import { binary } from "../rig/binaries.ts";
import { bundle } from "../rig/bundle.ts";
import { ControlPlane } from "../rig/control-plane.ts";
import { isolatedEnv } from "../rig/daemon.ts";
import { FrontDoors } from "../rig/front-door.ts";
import { tempFolder } from "../rig/janitor.ts";

/** Only the test's proxies lead here. */
const PRIVATE_CLUSTER = { server: "https://cluster.invalid:6443", "tls-server-name": "kubernetes" };
const V1 = "client.authentication.k8s.io/v1";
const folder = tempFolder("kubeconfig");
const at = (path: string) => join(folder, path);
const base64 = (path: string) => readFileSync(at(path), "base64");
let plane: ControlPlane;
let doors: FrontDoors;

function write(path: string, content: string | Buffer): string {
  mkdirSync(dirname(at(path)), { recursive: true });
  writeFileSync(at(path), content, { mode: 0o755 });
  return at(path);
}

beforeAll(async () => {
  const subject = ["-subj", "/CN=by-certificate/O=system:masters", "-addext", "extendedKeyUsage=clientAuth"];
  const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", at("client.key")];
  await execa(await binary("openssl"), ["req", "-x509", ...key, ...subject, "-out", at("client.crt")]);
  const flags = { apiServer: [`--client-ca-file=${at("client.crt")}`] };
  plane = await ControlPlane.start({ apiServerOnly: true, audit: true, flags });
  doors = new FrontDoors(plane);
  await plane.api.create(Nodes, { metadata: { name: "a" } });
  copyFileSync(plane.caFile, at("ca.crt"));
  write("token", `${plane.adminToken}\n`);
});

afterAll(async () => {
  doors?.close();
  await plane?.stop();
});

function config(user: object = { token: plane.adminToken }, cluster: object = {}, context: object = {}) {
  return {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: "c", cluster: { server: plane.url, "certificate-authority": "ca.crt", ...cluster } }],
    users: [{ name: "u", user }],
    contexts: [{ name: "x", context: { cluster: "c", user: "u", ...context } }],
    "current-context": "x",
  };
}

type Env = Record<string, string | undefined>;
const saved = (...parts: Parameters<typeof config>): Env => savedAs(stringify(config(...parts)));
const savedAs = (content: string | Buffer): Env => ({ KUBECONFIG: write("config", content) });

/** Each reads the Node `a`, from a folder that is not the kubeconfig's. */
const clients = {
  kubectl: async () => [await binary("kubectl"), "get", "--raw", "/api/v1/nodes/a"],
  rota: async () => [process.execPath, await bundle(), "unhold", "a"],
};
type Client = keyof typeof clients;
const CLIENTS = ["kubectl", "rota"] as const;
const optionsFor = (env: Env) => ({ cwd: "/", env: { ...isolatedEnv(), ...env }, extendEnv: false, reject: false });

async function run(client: Client, env: Env) {
  const [file = "", ...args] = await clients[client]();
  return execa(file, args, { ...optionsFor(env), input: "" });
}

/** Whom the API server took the client for. */
async function caller(client: Client, env: Env) {
  const reads = () => plane.auditEvents().filter(({ requestURI }) => requestURI.startsWith("/api/v1/nodes/a"));
  const before = reads().length;
  expect(await run(client, env), client).toMatchObject({ exitCode: 0, stderr: expect.any(String) });
  await expect.poll(() => reads().length).toBeGreaterThan(before);
  const { user, impersonatedUser } = reads().at(-1) as { user: { username: string }; impersonatedUser?: object };
  return { name: user.username, as: impersonatedUser };
}

/** A script that records its runs, does `first`, and prints the status. */
function plugin(status: object, fields: object = {}, first = "") {
  const reply = JSON.stringify({ apiVersion: V1, kind: "ExecCredential", ...fields, status });
  write("bin/login", `#!/bin/sh\necho $KUBERNETES_EXEC_INFO >> ${at("runs")}\n${first}\nprintf %s '${reply}'\n`);
  rmSync(at("runs"), { force: true });
  return { exec: { apiVersion: V1, command: "bin/login", interactiveMode: "IfAvailable", ...fields } };
}
const runs = () =>
  readFileSync(at("runs"), "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
const pem = (path: string) => readFileSync(at(path), "utf8");

const AS_ADMIN: Record<string, () => Env | Promise<Env>> = {
  "a relative tokenFile and CA, and a context with a namespace": () =>
    saved({ tokenFile: "token" }, {}, { namespace: "team" }),
  "a stale token beside a tokenFile": () => saved({ token: "stale", tokenFile: "token" }),
  "a BOM, CRLF, empty fields, anchors and a key given twice": () =>
    savedAs(
      `\ufeff${stringify(config({ token: plane.adminToken, exec: null, as: "", "as-groups": null }))}preferences: &p {}\npreferences: *p\n`.replaceAll(
        "\n",
        "\r\n",
      ),
    ),
  "UTF-16, as PowerShell saves it": () => savedAs(Buffer.from(`\ufeff${stringify(config())}`, "utf16le")),
  "JSON with tabs, and the CA as data": () =>
    savedAs(
      JSON.stringify(
        config(undefined, { "certificate-authority": "", "certificate-authority-data": base64("ca.crt") }),
        null,
        "\t",
      ),
    ),
  "insecure-skip-tls-verify: yes": () =>
    savedAs(
      stringify(config(undefined, { "certificate-authority": null, "insecure-skip-tls-verify": true })).replace(
        ": true",
        ": yes",
      ),
    ),
  "a CA that the system trusts": () => ({
    ...saved(undefined, { "certificate-authority": null }),
    SSL_CERT_FILE: at("ca.crt"),
  }),
  "the server's own certificate in place of its CA": () => {
    write("leaf.crt", pem("ca.crt").split(/(?<=END CERTIFICATE-----\n)/)[0] ?? "");
    return saved(undefined, { "certificate-authority": "leaf.crt" });
  },
  "~/.kube/config": () => {
    write("home/.kube/config", stringify(config(undefined, { "certificate-authority": "../../ca.crt" })));
    return { HOME: at("home"), KUBECONFIG: "" };
  },
  "several files: missing, empty, and with the same names and another current-context": () => {
    const { clusters, users, ...rest } = config({ tokenFile: "../token" });
    const last = { ...config({ token: "wrong" }, { server: `${plane.url}/wrong` }), "current-context": "wrong" };
    const files = [
      at("missing"),
      write("empty", ""),
      "",
      write("first", stringify({ ...rest, clusters, users: null })),
      write("deeper/users", stringify({ users })),
      write("last", stringify(last)),
    ];
    return { KUBECONFIG: files.join(":") };
  },
  "basic auth at a gateway": async () => {
    const expected = `Basic ${Buffer.from("ops:pä:ss").toString("base64")}`;
    const host = await doors.gateway("https", "", ({ headers }) => headers.authorization === expected);
    return saved({ username: "ops", password: "pä:ss" }, { server: `https://${host}/` });
  },
  "a server with no scheme, which is sent no secret": async () =>
    saved(undefined, { server: await doors.gateway("http", "", ({ headers }) => !headers.authorization) }),
  "a context with no user": async () =>
    saved(undefined, { server: `http://${await doors.gateway("http", "", () => true)}` }, { user: null }),
  "proxy-url, with a password and tls-server-name": async () =>
    saved(undefined, {
      ...PRIVATE_CLUSTER,
      "proxy-url": `http://ops:p%40ss@${await doors.connectProxy("http", "ops:p@ss")}`,
    }),
  "proxy-url over TLS": async () =>
    saved(undefined, { ...PRIVATE_CLUSTER, "proxy-url": `https://a:b@${await doors.connectProxy("https", "a:b")}` }),
  "proxy-url over SOCKS": async () =>
    saved(undefined, { ...PRIVATE_CLUSTER, "proxy-url": `socks5://${await doors.socksProxy()}` }),
  "HTTPS_PROXY with no scheme": async () => ({
    ...saved(undefined, PRIVATE_CLUSTER),
    HTTPS_PROXY: `a:b@${await doors.connectProxy("http", "a:b")}`,
    NO_PROXY: "10.0.0.0/8,other.invalid",
  }),
  "HTTPS_PROXY and a cluster on loopback": async () => ({
    ...saved(),
    HTTPS_PROXY: `http://${await doors.connectProxy("http", "lets:nobody")}`,
  }),
  "an exec plugin on PATH, of v1beta1, with args and env": () => {
    const fields = { apiVersion: `${V1}beta1`, command: "login", args: ["a b"], env: [{ name: "WHO", value: "me" }] };
    const user = plugin(
      { token: plane.adminToken },
      { ...fields, interactiveMode: null },
      '[ "$1 $WHO" = "a b me" ] || exit 1',
    );
    return { ...saved(user), PATH: `${at("bin")}:${process.env.PATH}` };
  },
  "a token, beside an exec plugin that is then not run": () =>
    saved({ ...plugin({}, {}, "exit 1"), token: plane.adminToken }),
};

const BY_CERTIFICATE: typeof AS_ADMIN = {
  "a client certificate in files": () => saved({ "client-certificate": "client.crt", "client-key": "client.key" }),
  "a client certificate as data, through a proxy": async () =>
    saved(
      { "client-certificate-data": base64("client.crt"), "client-key-data": base64("client.key") },
      { ...PRIVATE_CLUSTER, "proxy-url": `socks5://${await doors.socksProxy()}` },
    ),
  "an exec plugin that gives a client certificate": () =>
    saved(plugin({ clientCertificateData: pem("client.crt"), clientKeyData: pem("client.key") })),
};

test.for([
  ...Object.entries(AS_ADMIN).map(([name, prepare]) => [name, prepare, "admin"] as const),
  ...Object.entries(BY_CERTIFICATE).map(([name, prepare]) => [name, prepare, "by-certificate"] as const),
])("like kubectl, rota works with %s", async ([, prepare, name]) => {
  const env = await prepare();
  for (const client of CLIENTS) expect(await caller(client, env), client).toEqual({ name });
  expect(doors.tunnels.splice(0).filter((target) => target !== "cluster.invalid:6443")).toEqual([]);
});

test("like kubectl, rota keeps the path in a server's URL", async () => {
  const env = saved(undefined, {
    server: `https://${await doors.gateway("https", "/k8s/clusters/c-1", () => true)}/k8s/clusters/c-1`,
  });
  // `kubectl get --raw` drops the path.
  expect(
    (await execa(await binary("kubectl"), ["get", "node", "a", "--cache-dir", at("cache")], optionsFor(env))).exitCode,
  ).toBe(0);
  expect(await caller("rota", env)).toEqual({ name: "admin" });
});

test("like kubectl, rota impersonates a user with a UID, groups and extras", async () => {
  const [groups, extra] = [["system:masters", "a, b"], { "example.com/reason": ["one", "two"] }];
  const env = saved({
    token: plane.adminToken,
    as: "操作员",
    "as-uid": "7",
    "as-groups": groups,
    "as-user-extra": extra,
  });
  const as = { username: "操作员", uid: "7", groups: expect.arrayContaining(groups), extra };
  for (const client of CLIENTS) expect(await caller(client, env), client).toEqual({ name: "admin", as });
});

test("an exec plugin is told what kubectl tells it, and its stderr is shown", async () => {
  const extensions = [{ name: "client.authentication.k8s.io/exec", extension: { audience: "rig" } }];
  const user = plugin({ token: plane.adminToken }, { provideClusterInfo: true }, "cat; echo Open your browser >&2");
  const env = saved(user, { extensions, "tls-server-name": "kubernetes" });
  for (const client of CLIENTS)
    expect(await run(client, env)).toMatchObject({ exitCode: 0, stderr: "Open your browser" });
  const [kubectls, ...rotas] = runs();
  expect(kubectls.spec).toMatchObject({ interactive: false, cluster: { config: { audience: "rig" } } });
  expect(rotas).toEqual([kubectls]);
});

test.for([
  ["IfAvailable", true],
  ["Always", true],
  ["Never", false],
] as const)(
  "on a terminal, an exec plugin with interactiveMode %s can prompt: %s",
  async ([interactiveMode, canPrompt]) => {
    const prompt = 'printf "Code: " >&2; read code; [ "$code" = 4711 ] || exit 1';
    for (const client of CLIENTS) {
      const env = saved(plugin({ token: plane.adminToken }, { interactiveMode }, prompt));
      const terminal = execa(
        await binary("script"),
        ["-qec", shellLine(await clients[client]()), "/dev/null"],
        optionsFor(env),
      );
      let screen = "";
      terminal.stdout.on("data", (chunk) => {
        screen += chunk;
        if (canPrompt && screen.endsWith("Code: ")) terminal.stdin.write("4711\n");
      });
      expect((await terminal).exitCode, `${client}: ${screen}`).toBe(canPrompt ? 0 : 1);
      expect(runs()[0].spec.interactive).toBe(canPrompt);
    }
  },
);

test.for<[string, () => Env, RegExp]>([
  [
    "a plugin that is not installed",
    () => saved(plugin({}, { command: "no-such-login", installHint: "Ask the platform team" })),
    /Ask the platform team/,
  ],
  ["a plugin that needs a terminal", () => saved(plugin({}, { interactiveMode: "Always" })), /standard input is not/],
  ["a plugin that fails", () => saved(plugin({}, {}, "exit 3")), /exit code 3/],
  ["a plugin that gives nothing", () => saved(plugin({})), /token or (a )?cert/],
  ["groups with nobody to impersonate", () => saved({ token: plane.adminToken, "as-groups": ["a"] }), /impersonat/],
  ["a tls-server-name that the server lacks", () => saved(undefined, { "tls-server-name": "other" }), /other/],
  ["a server that nothing vouches for", () => saved(undefined, { "certificate-authority": null }), /certificate/],
  ["a CA file that is missing", () => saved(undefined, { "certificate-authority": "gone.crt" }), /gone\.crt/],
])("like kubectl, rota refuses %s and says why", async ([, prepare, why]) => {
  const env = prepare();
  for (const client of CLIENTS)
    expect(await run(client, env), client).toMatchObject({ exitCode: 1, stderr: expect.stringMatching(why) });
});

test.for([
  ["has no expiry", {}, 1],
  ["expires later", { expirationTimestamp: "2999-01-01T00:00:00+01:00" }, 1],
  ["has expired", { expirationTimestamp: "2001-01-01T00:00:00Z" }, 2],
  ["is refused", { token: "revoked" }, 2],
] as const)(
  "two bursts of requests run a plugin whose token %s the right number of times",
  async ([, status, count], t) => {
    const renewed = JSON.stringify({ status: { token: plane.adminToken } });
    const user = plugin(
      { token: plane.adminToken, ...status },
      {},
      `[ $(wc -l < ${at("runs")}) = 1 ] || exec echo '${renewed}'`,
    );
    const { api, close } = connect({ kubeconfig: saved(user).KUBECONFIG, neverPrompt: true });
    t.onTestFinished(close);
    for (const _burst of [1, 2]) await Promise.all([1, 2, 3, 4].map(() => api.list(Nodes)));
    expect(runs()).toHaveLength(count);
  },
);

test("rota and kubectl take turns to refresh one oidc login, whose refresh token works only once", async () => {
  const jwt = (exp: number) => `e30.${Buffer.from(JSON.stringify({ exp })).toString("base64url")}.signature`;
  const [expired, valid] = [jwt(1), jwt(4e9)];
  let refreshes = 0;
  const issuer: string = await doors.serve("https", async (incoming, response) => {
    const form = new URLSearchParams(await text(incoming));
    const reply = (body: object) => response.setHeader("content-type", "application/json").end(JSON.stringify(body));
    if (incoming.url === "/.well-known/openid-configuration") reply({ token_endpoint: `https://${issuer}/token` });
    else if (form.get("client_secret") !== "s" || form.get("refresh_token") !== `r${refreshes}`)
      response.writeHead(401).end();
    else reply({ access_token: "unused", id_token: valid, refresh_token: `r${++refreshes}` });
  });
  const server = `https://${await doors.gateway("https", "", ({ headers }) => headers.authorization === `Bearer ${valid}`)}`;
  const settings = {
    "idp-issuer-url": `https://${issuer}`,
    "idp-certificate-authority": at("ca.crt"),
    "client-id": "c",
    "client-secret": "s",
  };
  const provider = { name: "oidc", config: { ...settings, "id-token": expired, "refresh-token": "r0" } };
  const env = saved({ "auth-provider": provider }, { server });

  for (const client of ["rota", "kubectl", "rota"] as const) {
    write("config", pem("config").replace(valid, expired));
    expect(await caller(client, env)).toEqual({ name: "admin" });
  }
  expect(await caller("rota", env)).toEqual({ name: "admin" });
  expect(refreshes).toBe(3);
  expect(parse(pem("config")).users[0].user["auth-provider"].config).toEqual({
    ...settings,
    "id-token": valid,
    "refresh-token": "r3",
  });
});

test("in a pod with no kubeconfig, rota uses the service account's token and CA", async () => {
  // Stands in for the kubelet's mount.
  const mount = write(
    "mount.cjs",
    `const fs = require("node:fs");
    const read = fs.readFileSync;
    const mounted = (path) => path.replace("/var/run/secrets/kubernetes.io/serviceaccount", ${JSON.stringify(folder)});
    fs.readFileSync = (path, ...rest) => read(typeof path === "string" ? mounted(path) : path, ...rest);`,
  );
  const { hostname, port } = new URL(plane.url);
  const env = { KUBECONFIG: "", KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port };
  expect(await caller("rota", { ...env, NODE_OPTIONS: `--require ${mount}` })).toEqual({ name: "admin" });
});
