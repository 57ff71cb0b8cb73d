package api

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/pb"
)

func (store) GetList(ctx context.Context, r *pb.GetListRequest) (*pb.GetListResponse, error) {
	return run(ctx, getList, r)
}

func (store) SetListValue(ctx context.Context, r *pb.SetListValueRequest) (*pb.SetListValueResponse, error) {
	return run(ctx, setListValue, r)
}

func (store) PushList(ctx context.Context, r *pb.PushListRequest) (*pb.PushListResponse, error) {
	return run(ctx, pushList, r)
}

func (store) PopList(ctx context.Context, r *pb.PopListRequest) (*pb.PopListResponse, error) {
	return run(ctx, popList, r)
}

func (store) MoveListValue(ctx context.Context, r *pb.MoveListValueRequest) (*pb.MoveListValueResponse, error) {
	return run(ctx, moveListValue, r)
}

func (store) RemoveListValues(ctx context.Context, r *pb.RemoveListValuesRequest) (*pb.RemoveListValuesResponse, error) {
	return run(ctx, removeListValues, r)
}

func (store) TrimList(ctx context.Context, r *pb.TrimListRequest) (*pb.TrimListResponse, error) {
	return run(ctx, trimList, r)
}

// endOf leaves it to the client to refuse a number that the schema does not have.
func endOf(e pb.End, unspecified client.End) client.End {
	switch e {
	case pb.End_END_UNSPECIFIED:
		return unspecified
	case pb.End_END_FRONT:
		return client.Front
	case pb.End_END_BACK:
		return client.Back
	default:
		return client.End(fmt.Sprint(e))
	}
}

// sides has the words of the blocking commands. The store refuses the empty one.
var sides = map[client.End]string{client.Front: "LEFT", client.Back: "RIGHT"}

func boundsOf(p *pb.Positions) (start, stop int) {
	if p == nil || p.Stop == nil {
		return int(p.GetStart()), -1
	}
	return int(p.Start), int(*p.Stop)
}

func getList(c *client.Client, r *pb.GetListRequest) operation[pb.GetListResponse] {
	list := c.List(string(r.Key))
	values, length := list.Range(boundsOf(r.Positions)), list.Len()
	return plan(func() *pb.GetListResponse {
		return &pb.GetListResponse{Values: value(values), Length: int64(value(length))}
	}, values, length)
}

func setListValue(c *client.Client, r *pb.SetListValueRequest) operation[pb.SetListValueResponse] {
	return plan(func() *pb.SetListValueResponse { return &pb.SetListValueResponse{} }, c.List(string(r.Key)).Set(int(r.Position), r.Value))
}

func pushList(c *client.Client, r *pb.PushListRequest) operation[pb.PushListResponse] {
	length := c.List(string(r.Key)).Push(endOf(r.End, client.Back), r.Values...)
	return plan(func() *pb.PushListResponse { return &pb.PushListResponse{Length: int64(value(length))} }, length)
}

func popList(c *client.Client, r *pb.PopListRequest) operation[pb.PopListResponse] {
	end, count := endOf(r.End, client.Front), int(cmp.Or(r.Count, 1))
	if r.Wait.AsDuration() != 0 {
		return waiting(r.Wait, func(timeout string) operation[pb.PopListResponse] {
			pop := c.Do("BLMPOP", timeout, "1", string(r.Key), sides[end], "COUNT", strconv.Itoa(count))
			return plan(func() *pb.PopListResponse { return &pb.PopListResponse{Values: convert(taken(pop), bytesOf)} }, pop)
		})
	}
	pop := c.List(string(r.Key)).PopMany(end, count)
	return plan(func() *pb.PopListResponse { return &pb.PopListResponse{Values: value(pop)} }, pop)
}

func moveListValue(c *client.Client, r *pb.MoveListValueRequest) operation[pb.MoveListValueResponse] {
	from, at := endOf(r.End, client.Front), endOf(r.DestinationEnd, client.Back)
	if r.Wait.AsDuration() != 0 {
		return waiting(r.Wait, func(timeout string) operation[pb.MoveListValueResponse] {
			move := c.Do("BLMOVE", string(r.Key), string(r.Destination), sides[from], sides[at], timeout)
			return plan(func() *pb.MoveListValueResponse {
				return &pb.MoveListValueResponse{Found: value(move).Kind == client.KindText, Value: bytesOf(value(move))}
			}, move)
		})
	}
	move := c.List(string(r.Key)).Move(from, c.List(string(r.Destination)), at)
	return plan(func() *pb.MoveListValueResponse {
		return &pb.MoveListValueResponse{Found: found(move), Value: value(move)}
	}, move)
}

func removeListValues(c *client.Client, r *pb.RemoveListValuesRequest) operation[pb.RemoveListValuesResponse] {
	count := c.List(string(r.Key)).Remove(r.Value, int(r.Count))
	return plan(func() *pb.RemoveListValuesResponse { return &pb.RemoveListValuesResponse{Removed: int64(value(count))} }, count)
}

func trimList(c *client.Client, r *pb.TrimListRequest) operation[pb.TrimListResponse] {
	return plan(func() *pb.TrimListResponse { return &pb.TrimListResponse{} }, c.List(string(r.Key)).Trim(boundsOf(r.Positions)))
}
