package api

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/pb"
)

// An operation is a message of the schema in the terms of package client, which alone knows
// what the typed calls mean. It runs by itself or in a transaction.
type operation[Response any] struct {
	steps []client.Step
	// response is called once the steps have succeeded.
	response func() *Response
	invalid  error
	// waits is set if the one step is meant to block.
	waits bool
}

func plan[Response any](response func() *Response, steps ...client.Step) operation[Response] {
	return operation[Response]{steps: steps, response: response}
}

func invalid[Response any](format string, args ...any) operation[Response] {
	return operation[Response]{invalid: refuse(http.StatusBadRequest, format, args...)}
}

// expiring plans an operation that takes a TTL.
func expiring[Response any](d *durationpb.Duration, build func(ttl time.Duration) operation[Response]) operation[Response] {
	switch ttl := d.AsDuration(); {
	case d == nil || ttl < 0:
		return build(client.Never)
	case ttl < time.Millisecond:
		return invalid[Response]("a TTL of %v is under a millisecond; for no expiry, give none or a negative one", ttl)
	default:
		return build(ttl)
	}
}

// value returns the result of a step that has run, which is zero if it found nothing.
func value[T any](op *client.Op[T]) T {
	v, _ := op.Result()
	return v
}

func found(step client.Step) bool { return !errors.Is(step.Err(), client.ErrNotFound) }

func ttlOf(op *client.Op[time.Duration]) *durationpb.Duration {
	if ttl := value(op); ttl > 0 {
		return durationpb.New(ttl)
	}
	return nil
}

func convert[From, To any](items []From, f func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = f(item)
	}
	return converted
}

func texts(items [][]byte) []string {
	return convert(items, func(b []byte) string { return string(b) })
}

func fieldsOf(values map[string][]byte) []*pb.Field {
	return convert(slices.Sorted(maps.Keys(values)), func(name string) *pb.Field { return &pb.Field{Name: []byte(name), Value: values[name]} })
}

func getAtom(c *client.Client, r *pb.GetAtomRequest) operation[pb.GetAtomResponse] {
	atom := c.Atom(string(r.Key))
	get, version, ttl := atom.Get(), atom.Version(), atom.TTL()
	return plan(func() *pb.GetAtomResponse {
		return &pb.GetAtomResponse{Found: found(get), Value: value(get), Version: value(version), Ttl: ttlOf(ttl)}
	}, get, version, ttl)
}

func setAtom(c *client.Client, r *pb.SetAtomRequest) operation[pb.SetAtomResponse] {
	return expiring(r.Ttl, func(ttl time.Duration) operation[pb.SetAtomResponse] {
		atom := c.Atom(string(r.Key))
		version := atom.Version()
		return plan(func() *pb.SetAtomResponse { return &pb.SetAtomResponse{Version: value(version)} }, atom.Set(r.Value, ttl), version)
	})
}

func increment(c *client.Client, r *pb.IncrementRequest) operation[pb.IncrementResponse] {
	sum := c.Atom(string(r.Key)).Increment(r.By)
	if r.Field != nil {
		sum = c.Dict(string(r.Key)).Increment(string(r.Field), r.By)
	}
	return plan(func() *pb.IncrementResponse { return &pb.IncrementResponse{Value: value(sum)} }, sum)
}

func getDict(c *client.Client, r *pb.GetDictRequest) operation[pb.GetDictResponse] {
	all := c.Dict(string(r.Key)).All()
	return plan(func() *pb.GetDictResponse { return &pb.GetDictResponse{Fields: fieldsOf(value(all))} }, all)
}

func getFields(c *client.Client, r *pb.GetFieldsRequest) operation[pb.GetFieldsResponse] {
	some := c.Dict(string(r.Key)).GetMany(texts(r.Names)...)
	return plan(func() *pb.GetFieldsResponse { return &pb.GetFieldsResponse{Fields: fieldsOf(value(some))} }, some)
}

func setFields(c *client.Client, r *pb.SetFieldsRequest) operation[pb.SetFieldsResponse] {
	return expiring(r.Ttl, func(ttl time.Duration) operation[pb.SetFieldsResponse] {
		values := make(map[string][]byte, len(r.Fields))
		for _, field := range r.Fields {
			values[string(field.Name)] = field.Value
		}
		return plan(func() *pb.SetFieldsResponse { return &pb.SetFieldsResponse{} }, c.Dict(string(r.Key)).SetMany(values, ttl))
	})
}

func removeFields(c *client.Client, r *pb.RemoveFieldsRequest) operation[pb.RemoveFieldsResponse] {
	count := c.Dict(string(r.Key)).Remove(texts(r.Names)...)
	return plan(func() *pb.RemoveFieldsResponse { return &pb.RemoveFieldsResponse{Removed: int64(value(count))} }, count)
}

func getSet(c *client.Client, r *pb.GetSetRequest) operation[pb.GetSetResponse] {
	all := c.Set(string(r.Key)).All()
	return plan(func() *pb.GetSetResponse {
		return &pb.GetSetResponse{Members: convert(value(all), func(member string) []byte { return []byte(member) })}
	}, all)
}

func hasMember(c *client.Client, r *pb.HasMemberRequest) operation[pb.HasMemberResponse] {
	has := c.Set(string(r.Key)).Has(string(r.Member))
	return plan(func() *pb.HasMemberResponse { return &pb.HasMemberResponse{Found: value(has)} }, has)
}

func addMembers(c *client.Client, r *pb.AddMembersRequest) operation[pb.AddMembersResponse] {
	return expiring(r.Ttl, func(ttl time.Duration) operation[pb.AddMembersResponse] {
		count := c.Set(string(r.Key)).AddMany(texts(r.Members), ttl)
		return plan(func() *pb.AddMembersResponse { return &pb.AddMembersResponse{Added: int64(value(count))} }, count)
	})
}

func removeMembers(c *client.Client, r *pb.RemoveMembersRequest) operation[pb.RemoveMembersResponse] {
	count := c.Set(string(r.Key)).Remove(texts(r.Members)...)
	return plan(func() *pb.RemoveMembersResponse { return &pb.RemoveMembersResponse{Removed: int64(value(count))} }, count)
}

func describeKey(c *client.Client, r *pb.DescribeKeyRequest) operation[pb.DescribeKeyResponse] {
	key := c.Key(string(r.Key))
	kind, version, ttl := key.Type(), key.Version(), key.TTL()
	return plan(func() *pb.DescribeKeyResponse {
		return &pb.DescribeKeyResponse{Found: found(kind), Type: string(value(kind)), Version: value(version), Ttl: ttlOf(ttl)}
	}, kind, version, ttl)
}

func deleteKey(c *client.Client, r *pb.DeleteKeyRequest) operation[pb.DeleteKeyResponse] {
	existed := c.Key(string(r.Key)).Delete()
	return plan(func() *pb.DeleteKeyResponse { return &pb.DeleteKeyResponse{Found: value(existed)} }, existed)
}

func getTTL(c *client.Client, r *pb.GetTTLRequest) operation[pb.GetTTLResponse] {
	ttl := c.Key(string(r.Key)).TTL()
	switch element := r.Element.(type) {
	case *pb.GetTTLRequest_Field:
		ttl = c.Dict(string(r.Key)).FieldTTL(string(element.Field))
	case *pb.GetTTLRequest_Member:
		ttl = c.Set(string(r.Key)).MemberTTL(string(element.Member))
	}
	return plan(func() *pb.GetTTLResponse { return &pb.GetTTLResponse{Found: found(ttl), Ttl: ttlOf(ttl)} }, ttl)
}

func setTTL(c *client.Client, r *pb.SetTTLRequest) operation[pb.SetTTLResponse] {
	return expiring(r.Ttl, func(ttl time.Duration) operation[pb.SetTTLResponse] {
		exists := c.Key(string(r.Key)).Expire(ttl)
		switch element := r.Element.(type) {
		case *pb.SetTTLRequest_Field:
			exists = c.Dict(string(r.Key)).ExpireField(string(element.Field), ttl)
		case *pb.SetTTLRequest_Member:
			exists = c.Set(string(r.Key)).ExpireMember(string(element.Member), ttl)
		}
		return plan(func() *pb.SetTTLResponse { return &pb.SetTTLResponse{Found: value(exists)} }, exists)
	})
}

func execute(c *client.Client, r *pb.ExecuteRequest) operation[pb.ExecuteResponse] {
	do := c.Do(r.Command, texts(r.Args)...)
	return plan(func() *pb.ExecuteResponse { return &pb.ExecuteResponse{Reply: replyOf(value(do))} }, do)
}

func replyOf(r client.Reply) *pb.Reply {
	switch r.Kind {
	case client.KindInt:
		return &pb.Reply{Kind: &pb.Reply_Int{Int: r.Int}}
	case client.KindText:
		return &pb.Reply{Kind: &pb.Reply_Text{Text: []byte(r.Text)}}
	case client.KindList:
		return &pb.Reply{Kind: &pb.Reply_List{List: &pb.Replies{Items: convert(r.Items, replyOf)}}}
	case client.KindMap:
		return &pb.Reply{Kind: &pb.Reply_Map{Map: &pb.Replies{Items: convert(r.Items, replyOf)}}}
	default:
		return &pb.Reply{}
	}
}
