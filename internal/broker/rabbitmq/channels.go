package rabbitmq

import (
	"cmp"

	"workqueue.dev/operator/internal/broker/topology"
)

// A Channel is an AMQP channel that takes messages.
type Channel struct {
	PeerHost string
	// Property is the value of the client property that was asked for.
	Property string
	// Unacked is for all of the channel's queues.
	Unacked int64
	// Polls is true if it has used basic.get, on whatever queue.
	Polls     bool
	Consumers []Consumer
}

// A Consumer is as the broker lists it.
type Consumer struct {
	Queue string
	// Prefetch is its own, or else its channel's.
	Prefetch  int64
	NoAck     bool
	Arguments topology.Settings
}

type consumerRow struct {
	Queue       struct{ Name string }
	AckRequired bool  `json:"ack_required"`
	Prefetch    int32 `json:"prefetch_count"`
	Arguments   topology.Settings
	Channel     optionalObject[struct{ Name string }] `json:"channel_details"`
}

type channelRow struct {
	Name           string
	Unacked        int64 `json:"messages_unacknowledged"`
	GlobalPrefetch int32 `json:"global_prefetch_count"`
	Connection     optionalObject[struct {
		Name     string
		PeerHost string `json:"peer_host"`
	}] `json:"connection_details"`
	Stats optionalObject[struct {
		Get      int64
		GetNoAck int64 `json:"get_no_ack"`
		GetEmpty int64 `json:"get_empty"`
	}] `json:"message_stats"`
}

type connectionRow struct {
	Name       string
	Properties topology.Settings `json:"client_properties"`
}

// joinChannels takes the client property of each connection by the connection's name.
func joinChannels(consumerRows []consumerRow, channelRows []channelRow, properties map[string]string) []Channel {
	byChannel := map[string][]consumerRow{}
	for _, row := range consumerRows {
		name := row.Channel.value.Name
		byChannel[name] = append(byChannel[name], row)
	}
	var channels []Channel
	for _, row := range channelRows {
		stats := row.Stats.value
		connection := row.Connection.value
		channel := Channel{
			PeerHost:  connection.PeerHost,
			Property:  properties[connection.Name],
			Unacked:   row.Unacked,
			Polls:     stats.Get+stats.GetNoAck+stats.GetEmpty > 0,
			Consumers: consumersOf(byChannel[row.Name], row.GlobalPrefetch),
		}
		delete(byChannel, row.Name)
		if channel.Polls || len(channel.Consumers) > 0 {
			channels = append(channels, channel)
		}
	}
	// The listings are not of one moment: a consumer can show before its channel does.
	for _, rows := range byChannel {
		for _, consumer := range consumersOf(rows, 0) {
			channels = append(channels, Channel{Consumers: []Consumer{consumer}})
		}
	}
	return channels
}

func consumersOf(rows []consumerRow, globalPrefetch int32) []Consumer {
	consumers := make([]Consumer, len(rows))
	for i, row := range rows {
		consumers[i] = Consumer{
			Queue:     row.Queue.Name,
			Prefetch:  int64(cmp.Or(row.Prefetch, globalPrefetch)),
			NoAck:     !row.AckRequired,
			Arguments: row.Arguments,
		}
	}
	return consumers
}
