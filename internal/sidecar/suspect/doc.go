// Package suspect tells a poison message from an outage. It does no I/O and reads no clock.
//
// A worker's ack or reject is a verdict, and is obeyed. Anything else that ends a job is a mishap: a
// crash, a closed channel, a requeue, a handler's "not now". One mishap looks the same whether the message
// is bad, the worker is, or its database is down. What tells them apart is how other messages fare.
//
//  1. A message that goes wrong just after another has succeeded simply goes back to its queue.
//  2. After any other mishap that can be laid to it alone, or three in company, it is a suspect. The sidecar
//     then withholds it, so that other messages pass.
//  3. It gets a trial when there is no other message, or some time after another has succeeded. If it
//     succeeds, it is forgotten.
//  4. A trial that goes wrong counts against it only if there is a contrast: other messages have succeeded
//     since its first mishap, and none has gone wrong since the last of those.
//  5. It is blamed after so many such trials that bad luck is no explanation. That is more, the more
//     often other messages go wrong.
//
// Two things need no contrast: a delivery limit that the user has stated, and the retry of a message that
// has been blamed before.
//
// In an outage nothing succeeds, so there is no contrast, and nothing is blamed. Package gate then slows
// the pod down.
//
// Messages are known by their fingerprints. Those that share one are as good as identical, so what one of
// them does counts for all.
package suspect
