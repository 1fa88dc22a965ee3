import { expect, test } from "vitest";
import { NodePodPages } from "../../agent/sources/node-pods.ts";
import type { Node, Pod } from "../../shared/kube/objects.ts";

function pageSizes(kubeletVersion: string | undefined, podBytes: number) {
  const pages = new NodePodPages(() => ({ status: { nodeInfo: { kubeletVersion } } }) as Node);
  const scope = pages.scope("a");
  const first = scope.pageSize;
  pages.weigh({ metadata: { uid: "1", name: "x".repeat(podBytes) } } as Pod);
  return [first, scope.pageSize];
}

test("heavy pods are listed in small pages, and a full node of light ones in one", () => {
  expect(pageSizes("v1.34.1-eks-1", 200_000)).toEqual([30, 10]);
  expect(pageSizes("v1.35.0", 10_000)[1]).toBeGreaterThan(110);
  expect(pageSizes("v1.35.0", 3_000_000)[1]).toBe(1);
});

test.for(["v1.33.9", "odd", undefined])("under kubelet %s pages stay whole, as a second may go to etcd", (version) => {
  expect(pageSizes(version, 200_000)).toEqual([undefined, undefined]);
});
