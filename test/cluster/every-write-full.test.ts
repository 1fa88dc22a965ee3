import { testEveryWrite } from "../faults/every-write.ts";

testEveryWrite("a full turn");
