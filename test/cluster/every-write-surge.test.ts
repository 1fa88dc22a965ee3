import { testEveryWrite } from "../faults/every-write.ts";

testEveryWrite("a turn with a surge");
