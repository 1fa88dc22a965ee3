import type { Turn } from "../../shared/api/node-reboot.ts";
import { phaseSince } from "../../shared/api/turn.ts";
import { messageOf } from "../../shared/errors.ts";
import { keyOf, type Pod } from "../../shared/kube/objects.ts";
import { Pods } from "../../shared/kube/resources.ts";
import { hasCode } from "../../shared/kube/transport.ts";
import { askPatch } from "../../shared/marks/pod.ts";
import { inParallel } from "../../shared/parallel.ts";
import { overrunNotice } from "../../shared/rules/workload-notices.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import { type HealthFacts, requiredOf, type Trouble } from "../soak/health.ts";
import { LOOK_UP_INTERVAL, type Surveyor } from "../soak/surveyor.ts";
import type { Moment, TurnContext } from "../turn/context.ts";
import { aborted, mayAbort, type Progress, stalled, waiting } from "../turn/transitions.ts";
import { ExecRunner } from "./exec-runner.ts";
import { askedFor, hasHooks, podHookLimits, podQuestions } from "./pod-hooks.ts";
import { judge, policyQuestions, type Question } from "./verdict.ts";

/** Asks a phase's hooks of every kind, and says whether the turn may go on. */
export class HookKeeper {
  readonly exec: ExecRunner;
  readonly #context: TurnContext;
  readonly #surveyor: Surveyor;

  constructor(context: TurnContext, surveyor: Surveyor) {
    this.#context = context;
    this.#surveyor = surveyor;
    this.exec = new ExecRunner(context);
  }

  /** Tells the node's pods that have hooks which phase it is, or, once the turn has ended, takes that off them. */
  async tellPods(turn: Turn): Promise<void> {
    const { api, log, pods } = this.#context;
    const asked = new Set((turn.outcome ? [] : await this.#askable(turn)).map(({ metadata }) => metadata.uid));
    const change = (pod: Pod): ReturnType<typeof askPatch> =>
      askPatch(pod, asked.has(pod.metadata.uid) ? askedFor(pod, turn) : undefined);
    const due = [...pods.items.values()].filter((pod) => !pod.metadata.deletionTimestamp && change(pod));
    await inParallel(due, async (pod) => {
      try {
        pods.observe(
          await api.update(Pods, pod, (current) =>
            current.metadata.uid === pod.metadata.uid ? change(current) : undefined,
          ),
        );
      } catch (error) {
        // The drain itself may have evicted that webhook, and only going on brings it back.
        const isWebhookDown = hasCode(error, 500) && error.message.includes("failed calling webhook");
        if (!isWebhookDown && !hasCode(error, 400, 403, 422)) throw error;
        // Its hook goes unanswered, which maxDelay bounds. A failed step would keep even an abort from ending.
        log.warn({ pod: keyOf(pod.metadata), error: messageOf(error) }, "The API server refuses to annotate a pod");
      }
    });
  }

  /** Undefined once every hook has passed. A failure aborts before the reboot, and stalls after it. */
  async await(moment: Moment): Promise<Progress | undefined> {
    const { turn, status, node, now } = moment;
    const returning = await this.#returningPods(moment);
    const verdict = judge(
      [
        ...policyQuestions(turn, node, turn.hooksSince ? Date.parse(turn.hooksSince) : phaseSince(turn)),
        ...podQuestions(await this.#askable(turn), turn, status),
        ...returning,
      ],
      now,
    );
    for (const pod of verdict.overruled)
      this.#context.recorder.record(overrunNotice(pod, node.metadata.name, turn.policySpec, turn.id));
    if (!verdict.problem) return undefined;
    const { failed, cause, detail } = verdict.problem;
    if (failed && mayAbort(turn)) return aborted(turn, cause, detail, now);
    const rerunAt = verdict.run ? this.exec.ensureRunning(verdict.run, moment) : NEVER;
    const wakeAt = Math.min(verdict.wakeAt, rerunAt, returning.length > 0 ? now + LOOK_UP_INTERVAL : NEVER);
    return (failed ? stalled : waiting)(turn, { waitingFor: "Hook", detail }, wakeAt);
  }

  #askable(turn: Turn): Promise<Pod[]> {
    const pods = [...this.#context.pods.items.values()].filter(
      (pod) => !pod.metadata.deletionTimestamp && hasHooks(pod),
    );
    return this.#surveyor.obeyed(pods, turn);
  }

  /** A pod that the uncordon lets back cannot be asked until it is here, so the phase waits for it to be scheduled. */
  async #returningPods({ turn, status, node }: Moment): Promise<Question[]> {
    if (turn.phase !== "AfterUncordon") return [];
    if (!turn.baseline?.workloads.some(({ afterUncordonHooks }) => afterUncordonHooks)) return [];
    const troubles = await this.#surveyor.troubles(turn, node, unscheduled);
    if (troubles.length === 0) await this.#context.pods.refresh();
    return troubles.map(({ message }) => ({
      ...podHookLimits(turn, status),
      name: message,
      howToAnswer: "let its pod be scheduled",
    }));
  }
}

function unscheduled({ baseline }: Turn, facts: HealthFacts): Trouble[] {
  return (baseline?.workloads ?? []).flatMap((workload) => {
    const pods = facts.podsOf.get(workload.uid) ?? [];
    const isOwnPending =
      !facts.node.spec?.unschedulable && pods.some(({ name, node }) => !node && workload.pods.includes(name));
    const isShort = isOwnPending || pods.filter(({ node }) => node).length < requiredOf(workload, facts);
    return workload.afterUncordonHooks && isShort
      ? [{ message: `hook of ${workload.kind} ${keyOf(workload)}`, workload }]
      : [];
  });
}
