import { testEveryWrite } from "../faults/every-write.ts";

testEveryWrite("an aborted turn");
