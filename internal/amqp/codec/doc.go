// Package codec reads and writes AMQP 0-9-1 at the level of frames.
//
// The amqp091-go library is enough for an ordinary client, but two parts of this project have to see
// the bytes. The sidecar is a proxy, which must pass on all that it does not understand. The operator
// moves failed messages, which must arrive exactly as they were, even if the library would refuse them.
//
// A [Reader] cuts a stream into [Frame] values. The methods that this project acts on have types, such
// as [Consume] and [Deliver], and any other can be read with a [Decoder] and written with an [Encoder].
// A [Table] stays in its wire format until someone asks for its values, so passing it on changes nothing.
package codec
