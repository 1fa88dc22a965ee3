import { expect, test } from "vitest";
import { connect } from "../../shared/kube/connect.ts";
import { Nodes, Pods } from "../../shared/kube/resources.ts";
import { untilAdmissionIsCurrent } from "../rig/install.ts";
import { installedPlane } from "../rig/simulate.ts";

const ANSWER = "example.com/node-checked";

test("the example hook can set its answer on its own node, and change nothing else", async (t) => {
  const plane = await installedPlane(t);
  await plane.kubectl(["apply", "-f", "manifests/examples/hook-daemonset.yaml"]);
  await untilAdmissionIsCurrent(plane);
  await plane.api.create(Nodes, { metadata: { name: "own", annotations: { "rota.dev/hold": "backup" } } });
  await plane.api.create(Nodes, { metadata: { name: "other" } });
  const spec = { nodeName: "own", serviceAccountName: "node-check", containers: [{ name: "check", image: "check" }] };
  await plane.api.create(Pods, { metadata: { namespace: "rota-system", name: "check" }, spec });
  const boundToPod = ["--bound-object-kind=Pod", "--bound-object-name=check"];
  const token = (await plane.kubectl(["create", "token", "node-check", "-n", "rota-system", ...boundToPod])).trim();
  const hook = connect({ kubeconfig: plane.writeKubeconfig("hook", { token }) });
  t.onTestFinished(hook.close);
  const patch = (name, change) => hook.api.patch(Nodes, { name }, change);
  const annotate = (annotations) => ({ metadata: { annotations } });

  for (const answer of ["failed: not yet", "true"])
    expect(await patch("own", annotate({ [ANSWER]: answer }))).toMatchObject(annotate({ [ANSWER]: answer }));
  await expect(patch("other", annotate({ [ANSWER]: "true" }))).rejects.toThrow("only on its own node");
  for (const change of [
    annotate({ "rota.dev/hold": null }),
    annotate({ "rota.dev/reboot-requested": "now" }),
    { metadata: { labels: { pool: "db" } } },
    { metadata: { finalizers: ["example.com/stay"] } },
    { spec: { unschedulable: true } },
  ])
    await expect(patch("own", change), JSON.stringify(change)).rejects.toThrow("nothing but its answer");
});
