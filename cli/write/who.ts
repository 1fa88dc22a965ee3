import type { Attribution } from "../../shared/api/attribution.ts";
import type { KubeObject } from "../../shared/kube/objects.ts";
import { resource } from "../../shared/kube/resources.ts";
import { unless } from "../../shared/kube/transport.ts";
import { plainText } from "../../shared/text.ts";
import { iso } from "../../shared/time/clock.ts";
import type { Session } from "../session.ts";

const SelfReviews = resource<KubeObject & { status: { userInfo: { username?: string } } }>(
  "authentication.k8s.io/v1",
  "SelfSubjectReview",
  "selfsubjectreviews",
);

/** A cluster that will not say who is asking must still be able to pause. */
export async function whoAsks({ api, clock }: Session, reason: string | undefined): Promise<Attribution> {
  const review = await unless(api.create(SelfReviews, { metadata: {} }), 403, 404);
  const by = plainText(review?.status.userInfo.username ?? "") || "an unknown user";
  return { by, reason: plainText(reason ?? "") || undefined, at: iso(clock.now()) };
}
