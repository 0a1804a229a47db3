// Package rabbitmq is the client with which the operator and the plugin reach a broker, by AMQP and
// by the management API.
//
// [ParseSecret] turns a Secret into an [Endpoint]: one vhost, with its addresses and credentials. A
// [Client] reaches one endpoint. Most of its methods are requests to the management API, and
// [Client.NewConnection] gives a [Connection] for the AMQP requests that declare and count queues.
//
// # Errors
//
// A request that fails gives an [Error]. Callers decide by its [Kind], and turn it into a condition's
// reason and message with [Error.Problem]. The kinds and their reasons are in errors.go, and all
// wording is in explain.go.
//
// # The server is not trusted
//
// Whoever can write a Secret chooses where the operator connects to. So a [Guard] checks every address
// as it is dialled, redirects are not followed, answers are limited in time and size, and an error
// quotes nothing from an answer that does not look like RabbitMQ's.
package rabbitmq
