import { writeFile } from "node:fs/promises";
import { parseArgs } from "node:util";
import { messageOf } from "../../shared/errors.ts";
import { binary } from "../rig/binaries.ts";
import { bundle } from "../rig/bundle.ts";
import { Cluster } from "../rig/cluster.ts";
import { ControlPlane } from "../rig/control-plane.ts";
import { install } from "../rig/install.ts";
import { sweep } from "../rig/janitor.ts";
import { NEW_VERSION, OLD_VERSION } from "../rig/machine.ts";
import { kubernetesMinor } from "../rig/versions.ts";
import { showLive } from "./live.ts";
import { recordPicture } from "./picture.ts";
import { BUDGET, DATABASE, DOWNTIME, NODES, SINGLE, SOAK, WEB } from "./scenario.ts";
import { measure } from "./summary.ts";

const INTRODUCTION = `Rota demo: an OS update goes through ${NODES.length} nodes, up to ${BUDGET} at a time.

Real:       etcd, kube-apiserver, the controller-manager and the scheduler,
            the shipped manifests, and Rota's agents and coordinator.
Simulated:  the machines, their kubelets and pods, update_engine and logind.
            Nothing reboots this computer.
`;

let cluster: Cluster | undefined;
let stopShowing: (() => void) | undefined;
let ending = false;

async function setUp(kubernetes: string): Promise<Cluster> {
  console.log(`Building Rota and starting Kubernetes ${kubernetes} on loopback...`);
  const [plane] = await Promise.all([ControlPlane.start({ kubernetes }), bundle()]);
  console.log("Installing: kubectl apply -k manifests");
  await install(plane);

  console.log(`Starting the coordinator, and ${NODES.length} machines with an agent each...`);
  const started = await Cluster.on(plane);
  cluster = started;
  await started.setPolicy({ maxUnavailable: BUDGET, soak: { minDuration: `${SOAK / 1000}s` } });
  await started.startCoordinator();
  await Promise.all(NODES.map((name) => started.addMachine(name, { downtime: DOWNTIME })));

  console.log(
    `Deploying db (${DATABASE.replicas} members on local disks, no PDB), web (${WEB.replicas} replicas, a PDB)\nand single (one replica, no PDB)...`,
  );
  await started.statefulSet("db", { localDisks: NODES.slice(0, DATABASE.replicas) });
  await started.deployment("web", { replicas: WEB.replicas });
  await started.pdb("web", { maxUnavailable: WEB.maxUnavailable });
  await started.deployment("single", { replicas: SINGLE.replicas });
  started.behave("single", { readyAfter: SINGLE.readyAfter });
  started.behave("db", { readyAfter: DATABASE.readyAfter });
  started.behave("web", { readyAfter: WEB.readyAfter });
  return started;
}

async function demo(): Promise<boolean> {
  const { values } = parseArgs({ options: { picture: { type: "string" }, kubernetes: { type: "string" } } });
  const { picture } = values;
  const kubernetes = kubernetesMinor(values.kubernetes);
  console.log(INTRODUCTION);
  const cluster = await setUp(kubernetes);
  console.log(`\nTo look for yourself, in another terminal:

  export KUBECONFIG=${cluster.plane.kubeconfig}
  alias kubectl=${await binary("kubectl", kubernetes)}
  kubectl get lease -n rota-system -L rota.dev/phase
  kubectl get nodereboots

update_engine stages ${NEW_VERSION} on every node, which runs ${OLD_VERSION}.\n`);

  const summarize = measure(cluster);
  const draw = recordPicture(cluster);
  stopShowing = showLive(cluster);
  await cluster.stageUpdate();
  await cluster.untilRolledOut();
  // The watch on Nodes can trail the others. Marks that really stay are for the summary to report.
  const isClean = (): boolean => cluster.leftoverMarks().length === 0;
  await cluster.until("no mark is left", isClean, { timeout: 5000 }).catch(() => undefined);
  stopShowing();
  if (picture) await writeFile(picture, draw());
  const { text, passed } = summarize();
  console.log(`\n${text}`);
  return passed;
}

async function end(exitCode: number): Promise<void> {
  if (ending) return;
  ending = true;
  stopShowing?.();
  await cluster?.close();
  await sweep();
  console.log("\nEverything that the demo started has been stopped and removed.");
  process.exit(exitCode);
}

process.on("SIGINT", () => void end(130)).on("SIGTERM", () => void end(143));
try {
  await end((await demo()) ? 0 : 1);
} catch (error) {
  // Ctrl-C pulls the cluster from under whatever was under way.
  if (!ending) console.error(messageOf(error));
  await end(1);
}
