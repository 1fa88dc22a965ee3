import { messageOf, UserError } from "../shared/errors.ts";
import { hasCode, UnreachableError } from "../shared/kube/transport.ts";
import { plainText } from "../shared/text.ts";

/** One line with the cause and the fix, never a stack trace. */
export function describeFailure(error: unknown): string {
  const cause = plainText(messageOf(error), 1000);
  if (error instanceof UserError) return cause;
  if (error instanceof UnreachableError)
    return `${cause}. Check that it is up, and that --kubeconfig and --context name the right cluster.`;
  if (hasCode(error, 401))
    return "The API server does not accept these credentials. Log in again, or check --kubeconfig and --context.";
  if (hasCode(error, 403)) return `${cause}. Ask for that right, or choose another --context.`;
  return cause;
}
