import { FLOOR_CASES } from "./floor-cases.ts";
import type { Mutation } from "./mutator.ts";

const model = (name: string) => `shared/model/disruption/${name}.ts`;
const BELOW_FLOOR = /^G8: .* where the floor is/;
const RUNNING_TURN = { file: model("running-turn"), find: "slot.holder", followedBy: " ? runningTurnOf" };
const TAKING = { file: model("ledger"), find: "outlook.blockers.length > 0", followedBy: ") return outlook;" };

/** Each is a way round the floor. The planner and the agent both ask the model, so that is where most are cut. */
export const FLOOR_MUTATIONS: Mutation[] = [
  {
    name: "the floor after a failed surge",
    file: model("moves"),
    find: "isLetGo || isWaived(move.pod, cluster, setting)",
    replace: "true",
    also: { file: model("allowance"), find: 'surges && surge.noRoomPolicy === "Evict"', replace: "surges" },
    caughtAs: BELOW_FLOOR,
    focus: FLOOR_CASES["a single replica whose surge finds no room"],
  },
  {
    name: "the floor where a surge is futile",
    file: model("ledger"),
    find: 'move.isLastResort || isLetGo || fit.kind === "Pinned"',
    replace: "true",
    caughtAs: BELOW_FLOOR,
    focus: FLOOR_CASES["a single replica on full nodes"],
  },
  {
    name: "the floor under drain.mode: Skip",
    file: model("moves"),
    find: "!isResident(pod)",
    replace: "!isResident(pod) && isDrained(pod, setting.policy.drain)",
    caughtAs: /^G8: .* went down with/,
    focus: FLOOR_CASES["undrained nodes under a PDB"],
  },
  {
    name: "the floor of pods that have opted out",
    file: model("moves"),
    find: '{ pod, way: "Step", isLastResort: isOnly, soloCause }',
    replace: '{ pod, way: "Last", isLastResort: true, soloCause }',
    caughtAs: BELOW_FLOOR,
    focus: FLOOR_CASES["four replicas on one node that have opted out"],
  },
  {
    name: "the turns of a second policy",
    ...RUNNING_TURN,
    replace: 'slot.grant?.policy === "main" && slot.holder',
    also: {
      file: "coordinator/planner/explain/settings.ts",
      find: "heldSlots",
      followedBy: ".map(({ slot: { holder",
      replace: 'heldSlots.filter(({ slot }) => slot.grant?.policy === "main")',
    },
    caughtAs: BELOW_FLOOR,
    focus: FLOOR_CASES["a set of three under two policies"],
  },
  {
    name: "the count of running turns",
    ...RUNNING_TURN,
    replace: "false",
    also: { ...TAKING, replace: "true" },
    caughtAs: BELOW_FLOOR,
    focus: FLOOR_CASES["a set of three under a budget of three"],
  },
  {
    name: "the majority that outlasts maxDelay",
    file: model("allowance"),
    find: "Math.min(dead - extras, floor - least)",
    replace: "dead",
    caughtAs: BELOW_FLOOR,
    focus: FLOOR_CASES["a set with a member down for longer than maxDelay"],
  },
  {
    name: "the floor beside a stuck rollout's extra pod",
    file: model("allowance"),
    find: "extrasOf(census)",
    replace: "0",
    caughtAs: BELOW_FLOOR,
    focus: FLOOR_CASES["three replicas on one node whose rollout is stuck for longer than maxDelay"],
  },
  {
    name: "other turns' allowances",
    file: model("census"),
    find: "grantedTo(turn, group)?.pods ?? 1",
    replace: "0",
    caughtAs: BELOW_FLOOR,
    focus: FLOOR_CASES["a custom resource under a budget of three"],
  },
  {
    name: "the wait between two steps",
    file: model("purse"),
    find: "owed + paid + count <= allowance.pods && paid + count <= room",
    replace: "true",
    caughtAs: BELOW_FLOOR,
    focus: FLOOR_CASES["four replicas on one node that cannot surge"],
  },
  {
    name: "minReadySeconds",
    file: model("census"),
    find: "workload?.minReadySeconds",
    replace: "false",
    caughtAs: BELOW_FLOOR,
    focus: FLOOR_CASES["a set whose minReadySeconds outlasts the soak"],
  },
  {
    name: "the rule that a refused pod stays",
    file: model("recreation"),
    find: "refusalOf(workload, info, status, remembered)",
    replace: "undefined",
    caughtAs: /^G8: .* its new pods are refused/,
    focus: FLOOR_CASES["a Deployment that has a pod to spare, and is refused one"],
  },
];
