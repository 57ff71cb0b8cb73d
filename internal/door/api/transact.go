package api

import (
	"context"
	"errors"
	"net/http"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/pb"
)

func (store) Transact(ctx context.Context, r *pb.TransactRequest) (*pb.TransactResponse, error) {
	batch := clientOf(ctx, "").Batch()
	for i, c := range r.Conditions {
		condition, ok := conditionOf(ctx, c)
		if !ok {
			return nil, refuse(http.StatusBadRequest, "condition %d has no test", i+1)
		}
		batch.If(condition)
	}
	var steps []client.Step
	operations := convert(r.Operations, func(o *pb.Operation) operation[pb.Result] { return operationOf(ctx, o) })
	for i, op := range operations {
		if op.invalid != nil {
			return nil, refuse(http.StatusBadRequest, "operation %d: %v", i+1, op.invalid)
		}
		steps = append(steps, op.steps...)
	}
	switch err := errors.Join(batch.Add(steps...).Run(ctx), unreadable(steps)); {
	case errors.Is(err, client.ErrConditionFailed):
		return &pb.TransactResponse{}, nil
	case err != nil:
		return nil, err
	default:
		return &pb.TransactResponse{Applied: true, Results: convert(operations, func(op operation[pb.Result]) *pb.Result { return op.response() })}, nil
	}
}

func conditionOf(ctx context.Context, r *pb.Condition) (condition client.Condition, ok bool) {
	c, key := clientOf(ctx, r.Namespace), string(r.Key)
	switch test := r.Test.(type) {
	case *pb.Condition_Exists:
		if condition = c.Key(key).IfExists(); !test.Exists {
			condition = condition.Not()
		}
	case *pb.Condition_Version:
		condition = c.Key(key).IfVersion(test.Version)
	case *pb.Condition_Value:
		condition = c.Atom(key).IfValue(test.Value)
	case *pb.Condition_HasField:
		condition = c.Dict(key).IfHas(string(test.HasField))
	case *pb.Condition_Field:
		condition = c.Dict(key).IfValue(string(test.Field.GetName()), test.Field.GetValue())
	case *pb.Condition_HasMember:
		condition = c.Set(key).IfHas(string(test.HasMember))
	case *pb.Condition_LongerThan:
		condition = c.List(key).IfLonger(int(test.LongerThan))
	case *pb.Condition_HasScore:
		condition = c.SortedSet(key).IfHas(string(test.HasScore))
	default:
		return condition, false
	}
	if r.Negated {
		condition = condition.Not()
	}
	return condition, true
}

func operationOf(ctx context.Context, o *pb.Operation) operation[pb.Result] {
	switch r := o.Request.(type) {
	case *pb.Operation_GetAtom:
		return part(ctx, o, getAtom, r.GetAtom)
	case *pb.Operation_SetAtom:
		return part(ctx, o, setAtom, r.SetAtom)
	case *pb.Operation_Increment:
		return part(ctx, o, increment, r.Increment)
	case *pb.Operation_GetDict:
		return part(ctx, o, getDict, r.GetDict)
	case *pb.Operation_GetFields:
		return part(ctx, o, getFields, r.GetFields)
	case *pb.Operation_SetFields:
		return part(ctx, o, setFields, r.SetFields)
	case *pb.Operation_RemoveFields:
		return part(ctx, o, removeFields, r.RemoveFields)
	case *pb.Operation_GetSet:
		return part(ctx, o, getSet, r.GetSet)
	case *pb.Operation_HasMember:
		return part(ctx, o, hasMember, r.HasMember)
	case *pb.Operation_AddMembers:
		return part(ctx, o, addMembers, r.AddMembers)
	case *pb.Operation_RemoveMembers:
		return part(ctx, o, removeMembers, r.RemoveMembers)
	case *pb.Operation_GetList:
		return part(ctx, o, getList, r.GetList)
	case *pb.Operation_SetListValue:
		return part(ctx, o, setListValue, r.SetListValue)
	case *pb.Operation_PushList:
		return part(ctx, o, pushList, r.PushList)
	case *pb.Operation_PopList:
		return part(ctx, o, popList, r.PopList)
	case *pb.Operation_MoveListValue:
		return part(ctx, o, moveListValue, r.MoveListValue)
	case *pb.Operation_RemoveListValues:
		return part(ctx, o, removeListValues, r.RemoveListValues)
	case *pb.Operation_TrimList:
		return part(ctx, o, trimList, r.TrimList)
	case *pb.Operation_GetSortedSet:
		return part(ctx, o, getSortedSet, r.GetSortedSet)
	case *pb.Operation_GetScore:
		return part(ctx, o, getScore, r.GetScore)
	case *pb.Operation_SetScores:
		return part(ctx, o, setScores, r.SetScores)
	case *pb.Operation_IncrementScore:
		return part(ctx, o, incrementScore, r.IncrementScore)
	case *pb.Operation_RemoveScores:
		return part(ctx, o, removeScores, r.RemoveScores)
	case *pb.Operation_RemoveSortedRange:
		return part(ctx, o, removeSortedRange, r.RemoveSortedRange)
	case *pb.Operation_PopSortedSet:
		return part(ctx, o, popSortedSet, r.PopSortedSet)
	case *pb.Operation_DescribeKey:
		return part(ctx, o, describeKey, r.DescribeKey)
	case *pb.Operation_DeleteKey:
		return part(ctx, o, deleteKey, r.DeleteKey)
	case *pb.Operation_GetTtl:
		return part(ctx, o, getTTL, r.GetTtl)
	case *pb.Operation_SetTtl:
		return part(ctx, o, setTTL, r.SetTtl)
	case *pb.Operation_Execute:
		return part(ctx, o, execute, r.Execute)
	default:
		return operation[pb.Result]{invalid: errors.New("it is empty")}
	}
}

// part plans an operation of a transaction. Its response goes into the field of Result
// that has the number of its request's field in Operation.
func part[Request namespaced, Response any, Message interface {
	*Response
	proto.Message
}](ctx context.Context, o *pb.Operation, build func(*client.Client, Request) operation[Response], r Request) operation[pb.Result] {
	op := build(clientOf(ctx, r.GetNamespace()), r)
	if op.waits {
		return invalid[pb.Result]("a transaction cannot wait")
	}
	return operation[pb.Result]{steps: op.steps, invalid: op.invalid, response: func() *pb.Result {
		result := new(pb.Result)
		from, to := o.ProtoReflect(), result.ProtoReflect()
		field := to.Descriptor().Fields().ByNumber(from.WhichOneof(from.Descriptor().Oneofs().Get(0)).Number())
		to.Set(field, protoreflect.ValueOfMessage(Message(op.response()).ProtoReflect()))
		return result
	}}
}
