import {
  agent,
  ails,
  coordinator,
  edited,
  type Fault,
  freezes,
  lags,
  marks,
  mishap,
  offline,
  once,
  onSlot,
  patched,
  prone,
  skewed,
  slow,
  type Target,
} from "./fault-kinds.ts";
import { refusal } from "./model/api-server.ts";
import { isAppPod } from "./model/pods.ts";
import { HOOK_KEYS } from "./model/policies.ts";
import { PERSON } from "./model/store.ts";
import { MAINTENANCE } from "./model/technician.ts";
import { timestamp } from "./model/timeline.ts";
import { afflicts, deploymentsIn, NOISE } from "./noise.ts";
import { REFUSALS } from "./refusals.ts";

const HOUR = 3_600_000;
const FOREIGN_TAINT = { key: "example.com/theirs", effect: "PreferNoSchedule" };
const SHARED_ANNOTATION = "cluster-autoscaler.kubernetes.io/scale-down-disabled";

const nodeOf = ({ world, machine }: Target) => world.store.get("nodes", machine.name);
const annotation = (key: string, value: string | null) => ({ metadata: { annotations: { [key]: value } } });
const label = (key: string, value: string | null) => ({ metadata: { labels: { [key]: value } } });

export const FAULTS = {
  "the agent crashes": ({ machine }) => {
    machine.killAgent();
    return () => machine.startAgent();
  },
  "the agent freezes": freezes(agent),
  "the agent is offline": offline(agent),
  "the agent's network is slow": slow(agent),
  "the agent's watches lag": lags(agent, "nodes", "nodereboots", "leases", "pods"),
  "the agent's Node watch lags": lags(agent, "nodes"),
  "the agent's Lease watch lags": lags(agent, "leases"),
  "the agent's pod watch lags": lags(agent, "pods"),
  "an agent's write is refused": mishap(agent, "refused"),
  "an agent's write is unanswered": mishap(agent, "unanswered"),
  "an agent's write lands late": mishap(agent, "late"),
  "an agent's status write is unanswered": mishap(agent, "unanswered", "nodereboots"),
  "an agent's status write is overtaken": mishap(agent, "overtaken", "nodereboots"),
  "an agent's Lease write is overtaken": mishap(agent, "overtaken", "leases"),
  "an agent's Node write is overtaken": mishap(agent, "overtaken", "nodes"),
  "the agent's clock is ahead": skewed(agent, 25_000),
  "the agent's clock is behind": skewed(agent, -130_000),
  "the agent's clock steps two hours on": skewed(agent, 2 * HOUR),
  "the agent's clock steps back": skewed(agent, -HOUR / 2),

  "a coordinator crashes": ({ replica }) => {
    replica.kill();
    return () => replica.start();
  },
  "a coordinator freezes": freezes(coordinator),
  "a coordinator is offline": offline(coordinator),
  "a coordinator's network is slow": slow(coordinator),
  "a coordinator's watches lag": lags(coordinator, "nodes", "nodereboots", "leases", "rebootpolicies", "configmaps"),
  "a coordinator's Lease watch lags": lags(coordinator, "leases"),
  "a coordinator's Node watch lags": lags(coordinator, "nodes"),
  "a coordinator's policy watch lags": lags(coordinator, "rebootpolicies", "configmaps"),
  "a coordinator's write is refused": mishap(coordinator, "refused"),
  "a coordinator's Lease write is unanswered": mishap(coordinator, "unanswered", "leases"),
  "a coordinator's Lease write lands late": mishap(coordinator, "late", "leases"),
  "a coordinator's status write lands late": mishap(coordinator, "late", "nodereboots"),
  "a coordinator's Node write is refused": mishap(coordinator, "refused", "nodes"),
  "a coordinator's Node write lands late": mishap(coordinator, "late", "nodes"),
  "a coordinator's clock is ahead": skewed(coordinator, 130_000),
  "a coordinator's clock is behind": skewed(coordinator, -25_000),
  "every clock steps two hours on": once(({ world }) => Object.assign(world.timeline, { clockStep: 2 * HOUR })),
  ...REFUSALS,
  "etcd is compacted": once(({ world }) => {
    world.store.compactedAt = world.store.version;
    for (const { agent } of world.machines.values()) agent?.dropWatches();
    for (const { process } of world.replicas) process?.dropWatches(refusal(410, "too old resource version"));
  }),

  "the machine loses power": once(({ machine }) => machine.powerCycle()),
  "the machine stays down": ails("staysDown"),
  // A condition's time has whole seconds, so a shorter flap may leave no trace.
  "the Node is NotReady": ails("notReady", 1_000),
  "the update rolls back": prone("rollsBack"),
  "logind refuses": prone("refusesOnce"),
  "logind accepts and does nothing": prone("ignoresOnce"),
  "logind's answer is lost": prone("unclearOnce"),
  "logind cannot say whether it is shutting down": ails("logindSilent"),
  "an inhibitor is held": ails("inhibited"),
  "the need goes away": once(({ machine }) => machine.setNeeded(false)),
  "hooks fail": ails("hooksFail"),
  "hooks are silent": ails("hooksSilent"),
  "pods do not terminate": ails("podsStuck"),
  "pods do not become Ready": ails("podsSlow"),
  "a PDB is closed": ({ world, machine }) => {
    world.server.protectedNodes.add(machine.name);
    return () => world.server.protectedNodes.delete(machine.name);
  },

  ...NOISE,
  "a pod elsewhere is not Ready": afflicts(
    "sick",
    (pod, { machine }) => isAppPod(pod) && pod.spec.nodeName !== machine.name,
  ),
  "no node has room": ({ world: { scheduler, controllers } }) => {
    scheduler.crowding++;
    return () => --scheduler.crowding || controllers.reconcile();
  },
  "new pods are refused": ({ world: { workloads, workloadControllers, controllers } }) => {
    if (workloadControllers.strictness++ === 0) workloadControllers.spell++;
    return () => --workloadControllers.strictness || controllers.tend(...workloads.apps.keys());
  },
  "new pods do not start": ({ world: { kubelets, controllers } }) => {
    kubelets.brokenImages++;
    return () => --kubelets.brokenImages || controllers.reconcile();
  },
  "the Deployments roll out": once(({ world }) => {
    for (const app of deploymentsIn(world)) world.workloads.rollOut(app);
  }),
  "the Deployments are scaled up for a while": ({ world, world: { workloads } }) => {
    const scale = (change: number) => {
      for (const app of deploymentsIn(world))
        workloads.edit(app, { replicas: Math.max(0, workloads.replicasOf(app) + change) });
    };
    scale(1);
    return () => scale(-1);
  },

  "the Node is deleted and registers again": ({ world, machine }) => {
    world.store.delete("nodes", machine.name, PERSON);
    return () => machine.register();
  },
  "the Node is deleted for good": once(({ world, machine }) => {
    machine.killAgent();
    machine.state = "Gone";
    world.store.delete("nodes", machine.name, PERSON);
  }),
  "the NodeReboot is deleted": once(({ world, machine }) => world.store.delete("nodereboots", machine.name, PERSON)),
  "the slot is deleted": onSlot((world, slot) => world.store.delete("leases", slot, PERSON)),
  "the slot is released": onSlot((world, slot) => world.release(slot)),
  "Rota is paused": ({ world }) => {
    world.editState({ pauses: [{ since: timestamp(world.timeline.wall) }] });
    return () => world.editState({ pauses: [] });
  },
  "the version is halted": ({ world }) => {
    if (world.state.halts?.length) return undefined;
    world.editState({ halts: [{ os: "os", version: "2", node: "", since: timestamp(world.timeline.wall) }] });
    return () => world.resume(({ node }) => node === "");
  },
  "the policy allows none": edited({ maxUnavailable: 0 }),
  "the policy allows one": edited({ maxUnavailable: 1 }),
  "the policy allows three": edited({ maxUnavailable: 3, byZone: false }),
  "the policy goes by zone": edited({ byZone: true }),
  "the policy's window is closed": edited({ closesAt: 0 }),
  "the node moves to the edge pool": patched(label("pool", "edge"), label("pool", "main")),
  "the node moves to another zone": patched(label("zone", "z")),
  "the node is held": patched(annotation("rota.dev/hold", "wait"), annotation("rota.dev/hold", null)),
  "maintenance is asked for": patched(annotation(MAINTENANCE, "a disk")),
  "maintenance is called off": patched(annotation(MAINTENANCE, null)),
  "a person cordons": marks(
    (target) => nodeOf(target)?.spec?.unschedulable,
    { spec: { unschedulable: true } },
    { spec: { unschedulable: null } },
  ),
  "a person uncordons": patched({ spec: { unschedulable: null } }),
  "a person keeps the autoscaler away": marks(
    (target) => nodeOf(target)?.metadata.annotations?.[SHARED_ANNOTATION],
    annotation(SHARED_ANNOTATION, "true"),
    annotation(SHARED_ANNOTATION, null),
  ),
  "a person taints": once((target) => {
    const others = (nodeOf(target)?.spec?.taints ?? []).filter(({ key }) => key !== FOREIGN_TAINT.key);
    patched({ spec: { taints: [...others, FOREIGN_TAINT] } })(target);
  }),
  "old hook answers are lying about": patched({
    metadata: { annotations: Object.fromEntries(Object.values(HOOK_KEYS).map((key) => [key, "true"])) },
  }),
} satisfies Record<string, Fault>;

export type FaultName = keyof typeof FAULTS;
