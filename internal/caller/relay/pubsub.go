package relay

import (
	"cmp"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/pubsub"
	"github.com/patchouli/patchouli/internal/pb"
)

// Publication returns a message as the schema has it.
func Publication(m pubsub.Message) *pb.Publication {
	return &pb.Publication{Namespace: []byte(m.Namespace), Channel: []byte(m.Channel), Payload: []byte(m.Payload), Sharded: m.Sharded}
}

// Message is the inverse of Publication.
func Message(p *pb.Publication) pubsub.Message {
	return pubsub.Message{
		Namespace: cmp.Or(string(p.GetNamespace()), request.DefaultNamespace),
		Channel:   string(p.GetChannel()), Payload: string(p.GetPayload()), Sharded: p.GetSharded(),
	}
}

// SubscribeRequest returns subscriptions as the schema has them.
func SubscribeRequest(namespace string, topics []pubsub.Topic) *pb.SubscribeRequest {
	var names [pubsub.Kinds][][]byte
	for _, t := range topics {
		names[t.Kind] = append(names[t.Kind], []byte(t.Name))
	}
	return &pb.SubscribeRequest{
		Namespace: []byte(namespace), Channels: names[pubsub.Channel], Patterns: names[pubsub.Pattern], ShardChannels: names[pubsub.ShardChannel],
	}
}

// Topics is the inverse of SubscribeRequest.
func Topics(r *pb.SubscribeRequest) (namespace string, topics []pubsub.Topic) {
	for kind, names := range [...][][]byte{pubsub.Channel: r.Channels, pubsub.Pattern: r.Patterns, pubsub.ShardChannel: r.ShardChannels} {
		for _, name := range names {
			topics = append(topics, pubsub.Topic{Kind: pubsub.Kind(kind), Name: string(name)})
		}
	}
	return cmp.Or(string(r.Namespace), request.DefaultNamespace), topics
}

// SubscribeResponse returns deliveries as the schema has them.
func SubscribeResponse(deliveries []pubsub.Delivery) *pb.SubscribeResponse {
	r := new(pb.SubscribeResponse)
	for _, d := range deliveries {
		sent := &pb.Delivery{Missed: d.Missed}
		if !d.Missed {
			sent.Message = Publication(d.Message)
		}
		if d.Via.Kind == pubsub.Pattern {
			sent.Pattern = []byte(d.Via.Name)
		}
		r.Deliveries = append(r.Deliveries, sent)
	}
	return r
}

// Deliveries is the inverse of SubscribeResponse, but sets Via only for a pattern.
func Deliveries(r *pb.SubscribeResponse) (deliveries []pubsub.Delivery) {
	for _, sent := range r.Deliveries {
		d := pubsub.Delivery{Message: Message(sent.Message), Missed: sent.Missed}
		if sent.Pattern != nil {
			d.Via = pubsub.Topic{Kind: pubsub.Pattern, Name: string(sent.Pattern)}
		}
		deliveries = append(deliveries, d)
	}
	return deliveries
}
