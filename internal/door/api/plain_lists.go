package api

import (
	"net/http"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/pb"
)

var listRoutes = []dataRoute{
	{http.MethodGet, "lists", 1, []string{"start", "stop"}, (*exchange).getList},
	{http.MethodPost, "lists", 1, []string{"push", "pop", "to", "wait"}, (*exchange).postList},
	{http.MethodDelete, "lists", 1, nil, (*exchange).deleteKey},
	{http.MethodGet, "lists", 2, nil, (*exchange).getListValue},
	{http.MethodPut, "lists", 2, nil, (*exchange).putListValue},
}

func (x *exchange) getList() error {
	list, err := perform(x, getList, &pb.GetListRequest{Namespace: x.namespace, Key: x.key, Positions: x.positions()})
	return respond(x, struct {
		Values []text `json:"values"`
		Length int64  `json:"length"`
	}{jsonTexts(list.GetValues()), list.GetLength()}, err)
}

func (x *exchange) postList() error {
	from, at := x.end("pop", "front", "back"), x.end("push", "front", "back")
	switch has := x.query.Has; {
	case has("pop") && has("to"):
		moved, err := perform(x, moveListValue, &pb.MoveListValueRequest{
			Namespace: x.namespace, Key: x.key, End: from, Destination: []byte(x.query.Get("to")), DestinationEnd: at, Wait: x.wait(),
		})
		if !moved.GetFound() {
			return x.done(false, err)
		}
		return x.serveTaken(moved.Value)
	case has("pop"):
		x.allowOnly("pop", "wait")
		popped, err := perform(x, popList, &pb.PopListRequest{Namespace: x.namespace, Key: x.key, End: from, Wait: x.wait()})
		if len(popped.GetValues()) == 0 {
			return x.done(false, err)
		}
		return x.serveTaken(popped.Values[0])
	case has("push"):
		x.allowOnly("push")
		value, err := readBody(x.w, x.r, request.MaxValueSize)
		if err != nil {
			return err
		}
		pushed, err := perform(x, pushList, &pb.PushListRequest{Namespace: x.namespace, Key: x.key, Values: [][]byte{value}, End: at})
		return respond(x, map[string]int64{"length": pushed.GetLength()}, err)
	default:
		return refuse(http.StatusBadRequest, "POST to a list needs ?push= or ?pop=, with front or back")
	}
}

// serveTaken is serveValue for a value that cannot be asked for again, and so is sent whole.
func (x *exchange) serveTaken(value []byte) error {
	x.labelValue()
	_, _ = x.w.Write(value) // fails only if the client has gone
	return nil
}

// position reads the path's last part.
func (x *exchange) position() int64 {
	position, ok := parsePosition(string(x.element))
	if !ok {
		x.reject("the position %.40q is not an integer", x.element)
	}
	return position
}

// hasPosition returns the test of whether the list reaches that far.
func (x *exchange) hasPosition() *pb.Condition_LongerThan {
	position := x.position()
	return &pb.Condition_LongerThan{LongerThan: max(position, -1-position)}
}

func (x *exchange) getListValue() error {
	at := x.position()
	list, err := perform(x, getList, &pb.GetListRequest{Namespace: x.namespace, Key: x.key, Positions: &pb.Positions{Start: at, Stop: &at}})
	if len(list.GetValues()) == 0 {
		return x.done(false, err)
	}
	return x.serveValue(list.Values[0])
}

func (x *exchange) putListValue() error {
	value, err := readBody(x.w, x.r, request.MaxValueSize)
	if err == nil {
		_, err = perform(x, setListValue, &pb.SetListValueRequest{Namespace: x.namespace, Key: x.key, Position: x.position(), Value: value})
	}
	return x.done(true, err)
}
