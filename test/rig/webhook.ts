import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import type { TestContext } from "vitest";
import { resource } from "../../shared/kube/resources.ts";
import { ADMISSION, untilWebhooksAreCurrent } from "./admission-probes.ts";
import type { ControlPlane } from "./control-plane.ts";

const Webhooks = resource(ADMISSION, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations");

export interface WebhookOptions {
  apiGroup?: string;
  resources: string[];
  objectSelector?: object;
  /** A refusal, nothing to admit the request, or "down" to drop the connection. */
  answer(request: { name: string }): { code: number; message: string } | "down" | undefined;
}

/** A fail-closed validating webhook on loopback, for the length of one test. It returns once that is in force. */
export async function serveWebhook(t: TestContext, plane: ControlPlane, options: WebhookOptions): Promise<void> {
  const { apiGroup = "", resources, objectSelector, answer } = options;
  const cert = readFileSync(plane.caFile);
  const server = createServer({ cert, key: readFileSync(plane.keyFile) }, async (incoming, reply) => {
    const review = (await json(incoming).catch(() => undefined)) as { request: { uid: string; name: string } };
    const status = review ? answer(review.request) : "down";
    if (status === "down") return void reply.destroy();
    const response = { uid: review.request.uid, allowed: !status, status };
    reply.setHeader("content-type", "application/json");
    reply.end(JSON.stringify({ apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", response }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.onTestFinished(() => server.close().closeAllConnections());

  const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const webhook = {
    name: "stand-in.example.com",
    rules: [{ apiGroups: [apiGroup], apiVersions: ["*"], resources, operations: ["CREATE", "UPDATE"] }],
    objectSelector,
    clientConfig: { url, caBundle: cert.toString("base64") },
    failurePolicy: "Fail",
    sideEffects: "NoneOnDryRun",
    admissionReviewVersions: ["v1"],
  };
  await plane.api.create(Webhooks, { metadata: { name: "stand-in" }, webhooks: [webhook] });
  await untilWebhooksAreCurrent(plane, Webhooks);
}
