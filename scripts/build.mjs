import { chmod, rm } from "node:fs/promises";
import { build } from "esbuild";

const [outdir = "dist", entry = "cli/main.ts"] = process.argv.slice(2);

/**
 * Rota uses only the client's kubeconfig reader. That imports the generated API clients and node-fetch, a third of the
 * bundle, for two methods that Rota never calls: makeApiClient and applyToFetchOptions.
 */
const kubeconfigOnly = {
  name: "kubeconfig-only",
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^(\.\/gen\/index\.js|node-fetch)$/ }, ({ importer, path }) =>
      /client-node.dist.config\.js$/.test(importer) ? { path, namespace: "left-out" } : undefined,
    );
    onLoad({ filter: /./, namespace: "left-out" }, () => ({
      contents: "export let Headers, createConfiguration, ServerConfiguration;",
    }));
  },
};

await rm(outdir, { recursive: true, force: true });
await build({
  entryPoints: { rota: entry },
  outdir,
  bundle: true,
  // Each command loads only its own chunks, which keeps the agent small and --help quick.
  splitting: true,
  // Names stay, for stack traces. `keepNames` would restore them at run time, at a cost for every closure made.
  minifyWhitespace: true,
  minifySyntax: true,
  format: "esm",
  platform: "node",
  target: "node20",
  // dbus-next asks for these, but works without them.
  external: ["usocket", "x11"],
  banner: { js: 'import{createRequire as __banner}from"node:module";const require=__banner(import.meta.url);' },
  plugins: [kubeconfigOnly],
  logLevel: "warning",
});
await chmod(`${outdir}/rota.js`, 0o755);
