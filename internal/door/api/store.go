package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/pb"
)

// store implements the service Store.
type store struct{}

type namespaced interface{ GetNamespace() string }

// run runs one operation, if the conditions hold.
func run[Request namespaced, Response any](
	ctx context.Context, build func(*client.Client, Request) operation[Response], r Request, conditions ...client.Condition,
) (*Response, error) {
	c := clientOf(ctx, r.GetNamespace())
	op := build(c, r)
	err := op.invalid
	switch {
	case err != nil:
	case op.waits && len(conditions) > 0:
		return nil, refuse(http.StatusBadRequest, "a request with a condition cannot wait")
	case len(op.steps) == 1 && len(conditions) == 0:
		// In a batch, an element of a spread key would cost a transaction across shards.
		err = c.Pipeline(op.steps...).Run(ctx)
		if err != nil {
			err = op.steps[0].Err()
		}
	default:
		err = c.Batch(op.steps...).If(conditions...).Run(ctx)
	}
	if err = errors.Join(err, unreadable(op.steps)); err != nil {
		return nil, err
	}
	return op.response(), nil
}

// unreadable returns the error of a step that has run, and whose reply made no sense.
func unreadable(steps []client.Step) error {
	if i := slices.IndexFunc(steps, func(s client.Step) bool { return errors.Is(s.Err(), client.ErrUnknownOutcome) }); i >= 0 {
		return steps[i].Err()
	}
	return nil
}

func (store) GetAtom(ctx context.Context, r *pb.GetAtomRequest) (*pb.GetAtomResponse, error) {
	return run(ctx, getAtom, r)
}

func (store) SetAtom(ctx context.Context, r *pb.SetAtomRequest) (*pb.SetAtomResponse, error) {
	return run(ctx, setAtom, r)
}

func (store) Increment(ctx context.Context, r *pb.IncrementRequest) (*pb.IncrementResponse, error) {
	return run(ctx, increment, r)
}

func (store) GetDict(ctx context.Context, r *pb.GetDictRequest) (*pb.GetDictResponse, error) {
	return run(ctx, getDict, r)
}

func (store) GetFields(ctx context.Context, r *pb.GetFieldsRequest) (*pb.GetFieldsResponse, error) {
	return run(ctx, getFields, r)
}

func (store) SetFields(ctx context.Context, r *pb.SetFieldsRequest) (*pb.SetFieldsResponse, error) {
	return run(ctx, setFields, r)
}

func (store) RemoveFields(ctx context.Context, r *pb.RemoveFieldsRequest) (*pb.RemoveFieldsResponse, error) {
	return run(ctx, removeFields, r)
}

func (store) GetSet(ctx context.Context, r *pb.GetSetRequest) (*pb.GetSetResponse, error) {
	return run(ctx, getSet, r)
}

func (store) HasMember(ctx context.Context, r *pb.HasMemberRequest) (*pb.HasMemberResponse, error) {
	return run(ctx, hasMember, r)
}

func (store) AddMembers(ctx context.Context, r *pb.AddMembersRequest) (*pb.AddMembersResponse, error) {
	return run(ctx, addMembers, r)
}

func (store) RemoveMembers(ctx context.Context, r *pb.RemoveMembersRequest) (*pb.RemoveMembersResponse, error) {
	return run(ctx, removeMembers, r)
}

func (store) DescribeKey(ctx context.Context, r *pb.DescribeKeyRequest) (*pb.DescribeKeyResponse, error) {
	return run(ctx, describeKey, r)
}

func (store) DeleteKey(ctx context.Context, r *pb.DeleteKeyRequest) (*pb.DeleteKeyResponse, error) {
	return run(ctx, deleteKey, r)
}

func (store) GetTTL(ctx context.Context, r *pb.GetTTLRequest) (*pb.GetTTLResponse, error) {
	return run(ctx, getTTL, r)
}

func (store) SetTTL(ctx context.Context, r *pb.SetTTLRequest) (*pb.SetTTLResponse, error) {
	return run(ctx, setTTL, r)
}

func (store) Execute(ctx context.Context, r *pb.ExecuteRequest) (*pb.ExecuteResponse, error) {
	ctx, cancel := patience(ctx, r.Command)
	defer cancel()
	return run(ctx, execute, r)
}

func (store) ListNamespaces(ctx context.Context, _ *pb.ListNamespacesRequest) (*pb.ListNamespacesResponse, error) {
	counts, err := clientOf(ctx, "").Namespaces().Run(ctx)
	return &pb.ListNamespacesResponse{Keys: byName(counts)}, err
}

// byName makes the names fit the schema's strings.
func byName[N int | int64](numbers map[string]N) map[string]int64 {
	named := make(map[string]int64, len(numbers))
	for name, n := range numbers {
		named[validUTF8(name)] += int64(n)
	}
	return named
}

func (store) DescribeNamespace(ctx context.Context, r *pb.DescribeNamespaceRequest) (*pb.DescribeNamespaceResponse, error) {
	c := clientOf(ctx, r.Namespace)
	keys, err := c.Len().Run(ctx)
	if err != nil {
		return nil, err
	}
	quota, err := c.NamespaceQuota().Run(ctx)
	return &pb.DescribeNamespaceResponse{Keys: int64(keys), Bytes: quota.Used, QuotaBytes: quota.Limit}, err
}

func (store) FlushNamespace(ctx context.Context, r *pb.FlushNamespaceRequest) (*pb.FlushNamespaceResponse, error) {
	return &pb.FlushNamespaceResponse{}, clientOf(ctx, r.Namespace).Flush().Run(ctx)
}

func (store) ScanKeys(ctx context.Context, r *pb.ScanKeysRequest) (*pb.ScanKeysResponse, error) {
	cursor, keys, err := scan(ctx, r.Namespace, r.Page, "SCAN")
	return &pb.ScanKeysResponse{Cursor: cursor, Keys: keys}, err
}

func (store) ScanFields(ctx context.Context, r *pb.ScanFieldsRequest) (*pb.ScanFieldsResponse, error) {
	cursor, items, err := scan(ctx, r.Namespace, r.Page, "HSCAN", string(r.Key))
	response := &pb.ScanFieldsResponse{Cursor: cursor}
	for pair := range slices.Chunk(items, 2) {
		response.Fields = append(response.Fields, &pb.Field{Name: pair[0], Value: pair[1]})
	}
	return response, err
}

func (store) ScanMembers(ctx context.Context, r *pb.ScanMembersRequest) (*pb.ScanMembersResponse, error) {
	cursor, members, err := scan(ctx, r.Namespace, r.Page, "SSCAN", string(r.Key))
	return &pb.ScanMembersResponse{Cursor: cursor, Members: members}, err
}

const defaultPageSize = 256

func scan(ctx context.Context, namespace string, page *pb.Page, command ...string) (cursor uint64, items [][]byte, err error) {
	return scanWith(ctx, namespace, page, command)
}

func scanWith(ctx context.Context, namespace string, page *pb.Page, command []string, options ...string) (cursor uint64, items [][]byte, err error) {
	count := uint64(cmp.Or(page.GetCount(), defaultPageSize))
	args := slices.Concat(command[1:], []string{strconv.FormatUint(page.GetCursor(), 10), "COUNT", strconv.FormatUint(count, 10)}, options)
	if pattern := page.GetMatch(); len(pattern) > 0 {
		args = append(args, "MATCH", string(pattern))
	}
	answer, err := clientOf(ctx, namespace).Do(command[0], args...).Run(ctx)
	if err != nil {
		return 0, nil, err
	}
	cursor, err = strconv.ParseUint(answer.Items[0].Text, 10, 64)
	return cursor, convert(answer.Items[1].Items, bytesOf), err
}
