package api

import (
	"bytes"
	"fmt"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/patchouli/patchouli/internal/caller/relay"
)

// maxWeight is the most that one message may take once decoded, beyond its bytes.
const maxWeight = budgetSize / 4

// A codec weighs a message before it decodes it, since two bytes of an empty item
// become hundreds.
//
// In JSON it refuses unknown fields, which the usual codec drops: a misspelt "conditions"
// must not make a transaction unconditional.
type codec struct {
	name   string
	budget *budget
}

const binaryCodec = "proto"

func (c codec) Name() string { return c.name }

func (c codec) Marshal(message any) ([]byte, error) {
	if c.name == binaryCodec {
		return proto.Marshal(message.(proto.Message))
	}
	return protojson.Marshal(message.(proto.Message))
}

func (c codec) Unmarshal(data []byte, into any) error {
	message := into.(proto.Message)
	unmarshal := proto.Unmarshal
	var weight int
	if c.name == binaryCodec {
		weight = weighEncoded(data, message.ProtoReflect().Descriptor())
	} else {
		unmarshal = protojson.Unmarshal
		weight = bytes.Count(data, []byte("{"))*relay.MessageOverhead + bytes.Count(data, []byte(","))*relay.ItemOverhead
	}
	if weight > maxWeight {
		return fmt.Errorf("the message has so many items that they would take more than %d bytes", maxWeight)
	}
	// Its handler answers for it from here on.
	m := meter{budget: c.budget, free: allowance}
	if !m.take(weight) {
		return errNoRoom
	}
	defer m.release()
	return unmarshal(data, message)
}

// weighEncoded stops at what is malformed, as the decoder will. No request's type contains itself.
func weighEncoded(data []byte, of protoreflect.MessageDescriptor) (weight int) {
	for len(data) > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			break
		}
		weight += relay.ItemOverhead
		if field := of.Fields().ByNumber(number); field != nil && field.Message() != nil && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(data)
			inner, _ := protowire.ConsumeBytes(data[tagSize:])
			weight += relay.MessageOverhead + weighEncoded(inner, field.Message())
		}
		data = data[size:]
	}
	return weight
}

// weigh is weighEncoded for a message that has been decoded.
func weigh(message protoreflect.Message) (weight int) {
	message.Range(func(field protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		switch {
		case field.IsList():
			weight += v.List().Len() * relay.ItemOverhead
			for i := 0; field.Message() != nil && i < v.List().Len(); i++ {
				weight += relay.MessageOverhead + weigh(v.List().Get(i).Message())
			}
		case field.Message() != nil && !field.IsMap():
			weight += relay.MessageOverhead + weigh(v.Message())
		}
		return true
	})
	return weight
}
