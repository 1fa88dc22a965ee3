import { writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, test, vi } from "vitest";
import { ofMinorOnPath } from "../rig/binaries.ts";
import { tempFolder } from "../rig/janitor.ts";
import { kubernetesMinor, NEWEST } from "../rig/versions.ts";

test("a Kubernetes program on PATH is used only for its own minor", async (t) => {
  const folders = ["v1.34.3", "v1.30.3"].map((version) => {
    const folder = tempFolder("path");
    writeFileSync(join(folder, "kube-apiserver"), `#!/bin/sh\necho Kubernetes ${version}\n`, { mode: 0o755 });
    return folder;
  });
  vi.stubEnv("PATH", folders.join(delimiter));
  t.onTestFinished(() => void vi.unstubAllEnvs());

  expect(await ofMinorOnPath("kube-apiserver", "1.30")).toBe(join(folders[1], "kube-apiserver"));
  expect(await ofMinorOnPath("kube-apiserver", "1.31")).toBeUndefined();
  expect(await ofMinorOnPath("kube-apiserver", "1.3")).toBeUndefined();
});

test("a minor may have a v, and anything else is refused with the right form", () => {
  expect(["1.30", "v1.31", ""].map((text) => kubernetesMinor(text))).toEqual(["1.30", "1.31", NEWEST]);
  for (const text of ["1.30.3", "latest"]) expect(() => kubernetesMinor(text)).toThrow("such as 1.30");
});
