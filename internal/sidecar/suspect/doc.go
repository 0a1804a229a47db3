// Package suspect tells a poison message from an outage. It does no I/O and reads no clock.
//
// A worker's ack or reject is a verdict, and is obeyed. Anything else that ends a job is a mishap: a
// crash, a closed channel, a requeue, a handler's "not now". One mishap looks the same whether the message
// is bad, the worker is, or its database is down. What tells them apart is how other messages fare.
//
//  1. After its first mishap a message just goes back to its queue.
//  2. After its second it is a suspect, if one of the two can be laid to it alone, and otherwise after
//     its third. The sidecar then withholds it, so that other messages pass.
//  3. It gets a trial once another message has succeeded, or when there is no other. If it succeeds, it is
//     forgotten.
//  4. A trial that goes wrong counts against it only if there is a contrast: other messages have succeeded
//     since its first mishap, and none has gone wrong since the last of those.
//  5. It is blamed after so many such trials that bad luck is no explanation. That is more, the more
//     often other messages go wrong.
//
// In an outage nothing succeeds, so there is no contrast, and nothing is blamed. Package gate then slows
// the pod down.
//
// Messages are known by their fingerprints. Those that share one are as good as identical, so what one of
// them does counts for all.
package suspect
