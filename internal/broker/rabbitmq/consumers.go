package rabbitmq

import (
	"cmp"
	"context"

	"workqueue.dev/operator/internal/broker/topology"
)

// A Channel is an AMQP channel that takes messages.
type Channel struct {
	PeerHost string
	// Property is the client property that was asked for.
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
	Channel     object[struct{ Name string }] `json:"channel_details"`
}

type channelRow struct {
	Name           string
	Unacked        int64 `json:"messages_unacknowledged"`
	GlobalPrefetch int32 `json:"global_prefetch_count"`
	Connection     object[struct {
		Name     string
		PeerHost string `json:"peer_host"`
	}] `json:"connection_details"`
	Stats object[struct {
		Get      int64
		GetNoAck int64 `json:"get_no_ack"`
		GetEmpty int64 `json:"get_empty"`
	}] `json:"message_stats"`
}

type connectionRow struct {
	Name       string
	Properties topology.Settings `json:"client_properties"`
}

// Channels lists the vhost's channels that take messages, with their consumers and one client property.
func (c *Client) Channels(ctx context.Context, property string) ([]Channel, error) {
	consumerRows, err := list[consumerRow](ctx, c, c.vhostPath("consumers")+
		"?columns=queue.name,ack_required,prefetch_count,arguments,channel_details.name")
	if err != nil {
		return nil, err
	}
	channelRows, err := list[channelRow](ctx, c, c.vhostPath("vhosts")+"/channels?columns=name,messages_unacknowledged,"+
		"global_prefetch_count,connection_details,message_stats.get,message_stats.get_no_ack,message_stats.get_empty")
	if err != nil {
		return nil, err
	}
	connectionRows, err := list[connectionRow](ctx, c, c.vhostPath("vhosts")+"/connections?columns=name,client_properties."+property)
	if err != nil {
		return nil, err
	}
	properties := make(map[string]string, len(connectionRows))
	for _, row := range connectionRows {
		properties[row.Name] = row.Properties[property].Text()
	}
	return joinChannels(consumerRows, channelRows, properties), nil
}

func joinChannels(consumerRows []consumerRow, channelRows []channelRow, properties map[string]string) []Channel {
	byChannel := map[string][]consumerRow{}
	for _, row := range consumerRows {
		byChannel[row.Channel.value.Name] = append(byChannel[row.Channel.value.Name], row)
	}
	var channels []Channel
	for _, row := range channelRows {
		stats, connection := row.Stats.value, row.Connection.value
		channel := Channel{
			Property: properties[connection.Name], PeerHost: connection.PeerHost, Unacked: row.Unacked,
			Polls: stats.Get+stats.GetNoAck+stats.GetEmpty > 0, Consumers: consumersOf(byChannel[row.Name], row.GlobalPrefetch),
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
		consumers[i] = Consumer{Queue: row.Queue.Name, Prefetch: int64(cmp.Or(row.Prefetch, globalPrefetch)), NoAck: !row.AckRequired, Arguments: row.Arguments}
	}
	return consumers
}
