import { testEveryWrite } from "../faults/every-write.ts";

testEveryWrite("a turn whose surge is undone");
