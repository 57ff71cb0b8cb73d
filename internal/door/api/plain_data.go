package api

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/pb"
)

// dataRoutes is described by openapi.yaml, and a test holds the two together.
var dataRoutes = slices.Concat(listRoutes, sortedSetRoutes, []dataRoute{
	{http.MethodGet, "atoms", 1, nil, (*exchange).getAtom},
	{http.MethodPut, "atoms", 1, []string{"ttl"}, (*exchange).putAtom},
	{http.MethodPost, "atoms", 1, []string{"increment"}, (*exchange).increment},
	{http.MethodDelete, "atoms", 1, nil, (*exchange).deleteKey},

	{http.MethodGet, "dicts", 1, paging, (*exchange).getDict},
	{http.MethodDelete, "dicts", 1, nil, (*exchange).deleteKey},
	{http.MethodGet, "dicts", 2, nil, (*exchange).getField},
	{http.MethodPut, "dicts", 2, []string{"ttl"}, (*exchange).putField},
	{http.MethodPost, "dicts", 2, []string{"increment"}, (*exchange).increment},
	{http.MethodDelete, "dicts", 2, nil, (*exchange).deleteField},

	{http.MethodGet, "sets", 1, paging, (*exchange).getSet},
	{http.MethodDelete, "sets", 1, nil, (*exchange).deleteKey},
	{http.MethodGet, "sets", 2, nil, (*exchange).getMember},
	{http.MethodPut, "sets", 2, []string{"ttl"}, (*exchange).putMember},
	{http.MethodDelete, "sets", 2, nil, (*exchange).deleteMember},

	{http.MethodGet, "keys", 0, paging, (*exchange).getKeys},
	{http.MethodGet, "keys", 1, nil, (*exchange).getKey},
	{http.MethodPatch, "keys", 1, []string{"ttl"}, (*exchange).patchKey},
	{http.MethodDelete, "keys", 1, nil, (*exchange).deleteKey},

	{http.MethodPost, "commands", 0, nil, (*exchange).command},
})

var errNotFound = failure{http.StatusNotFound, refused, "no such key, field or member", "NOTFOUND"}

// perform runs an operation under the request's conditions.
func perform[Request namespaced, Response any](x *exchange, build func(*client.Client, Request) operation[Response], r Request) (*Response, error) {
	if x.malformed != nil {
		return nil, x.malformed
	}
	return run(x.r.Context(), build, r, x.conditions...)
}

// done answers a request whose response has no body.
func (x *exchange) done(exists bool, err error) error {
	if err == nil && !exists {
		return errNotFound
	}
	if err == nil {
		x.w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func respond[T any](x *exchange, body T, err error) error {
	if err == nil {
		writeJSON(x.w, http.StatusOK, body)
	}
	return err
}

func (x *exchange) describe(version uint64, ttl *durationpb.Duration) {
	x.w.Header().Set("ETag", strconv.Quote(strconv.FormatUint(version, 10)))
	if ttl != nil {
		x.w.Header().Set("Patchouli-TTL", ttl.AsDuration().String())
	}
}

// labelValue keeps any browser from taking the bytes for a page.
func (x *exchange) labelValue() {
	header := x.w.Header()
	header.Set("Content-Type", "application/octet-stream")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "private, no-cache")
}

// serveValue honours the request's ETags and ranges.
func (x *exchange) serveValue(value []byte) error {
	x.labelValue()
	http.ServeContent(x.w, x.r, "", time.Time{}, bytes.NewReader(value))
	return nil
}

func (x *exchange) getAtom() error {
	atom, err := perform(x, getAtom, &pb.GetAtomRequest{Namespace: x.namespace, Key: x.key})
	if !atom.GetFound() {
		return x.done(false, err)
	}
	x.describe(atom.Version, atom.Ttl)
	return x.serveValue(atom.Value)
}

func (x *exchange) putAtom() error {
	value, err := readBody(x.w, x.r, request.MaxValueSize)
	if err != nil {
		return err
	}
	set, err := perform(x, setAtom, &pb.SetAtomRequest{Namespace: x.namespace, Key: x.key, Value: value, Ttl: x.ttl})
	if err == nil {
		x.describe(set.Version, nil)
	}
	return x.done(true, err)
}

func (x *exchange) increment() error {
	by, err := strconv.ParseInt(x.query.Get("increment"), 10, 64)
	if err != nil {
		return refuse(http.StatusBadRequest, "POST adds to an integer, and needs ?increment=N; to write a value, use PUT")
	}
	sum, err := perform(x, increment, &pb.IncrementRequest{Namespace: x.namespace, Key: x.key, Field: x.element, By: by})
	return respond(x, map[string]int64{"value": sum.GetValue()}, err)
}

func (x *exchange) deleteKey() error {
	deleted, err := perform(x, deleteKey, &pb.DeleteKeyRequest{Namespace: x.namespace, Key: x.key})
	return x.done(deleted.GetFound(), err)
}

// A listing is all of a collection, or with a cursor a page.
type listing struct {
	Cursor  string      `json:"cursor,omitempty"`
	Keys    []text      `json:"keys,omitzero"`
	Fields  []jsonField `json:"fields,omitzero"`
	Members []text      `json:"members,omitzero"`
}

type jsonField struct {
	Name  text `json:"name"`
	Value text `json:"value"`
}

func jsonFields(fields []*pb.Field) []jsonField {
	return convert(fields, func(f *pb.Field) jsonField { return jsonField{f.Name, f.Value} })
}

func jsonTexts(items [][]byte) []text { return convert(items, func(b []byte) text { return b }) }

func cursorText(cursor uint64) string { return strconv.FormatUint(cursor, 10) }

func (x *exchange) getDict() error {
	if x.page != nil {
		page, err := store{}.ScanFields(x.r.Context(), &pb.ScanFieldsRequest{Namespace: x.namespace, Key: x.key, Page: x.page})
		return respond(x, listing{Cursor: cursorText(page.Cursor), Fields: jsonFields(page.Fields)}, err)
	}
	dict, err := perform(x, getDict, &pb.GetDictRequest{Namespace: x.namespace, Key: x.key})
	return respond(x, listing{Fields: jsonFields(dict.GetFields())}, err)
}

func (x *exchange) getField() error {
	got, err := perform(x, getFields, &pb.GetFieldsRequest{Namespace: x.namespace, Key: x.key, Names: [][]byte{x.element}})
	if len(got.GetFields()) == 0 {
		return x.done(false, err)
	}
	return x.serveValue(got.Fields[0].Value)
}

func (x *exchange) putField() error {
	value, err := readBody(x.w, x.r, request.MaxValueSize)
	if err == nil {
		_, err = perform(x, setFields, &pb.SetFieldsRequest{Namespace: x.namespace, Key: x.key, Fields: []*pb.Field{{Name: x.element, Value: value}}, Ttl: x.ttl})
	}
	return x.done(true, err)
}

func (x *exchange) deleteField() error {
	gone, err := perform(x, removeFields, &pb.RemoveFieldsRequest{Namespace: x.namespace, Key: x.key, Names: [][]byte{x.element}})
	return x.done(gone.GetRemoved() > 0, err)
}

func (x *exchange) getSet() error {
	if x.page != nil {
		page, err := store{}.ScanMembers(x.r.Context(), &pb.ScanMembersRequest{Namespace: x.namespace, Key: x.key, Page: x.page})
		return respond(x, listing{Cursor: cursorText(page.Cursor), Members: jsonTexts(page.Members)}, err)
	}
	all, err := perform(x, getSet, &pb.GetSetRequest{Namespace: x.namespace, Key: x.key})
	return respond(x, listing{Members: jsonTexts(all.GetMembers())}, err)
}

func (x *exchange) getMember() error {
	member, err := perform(x, hasMember, &pb.HasMemberRequest{Namespace: x.namespace, Key: x.key, Member: x.element})
	return x.done(member.GetFound(), err)
}

func (x *exchange) putMember() error {
	_, err := perform(x, addMembers, &pb.AddMembersRequest{Namespace: x.namespace, Key: x.key, Members: [][]byte{x.element}, Ttl: x.ttl})
	return x.done(true, err)
}

func (x *exchange) deleteMember() error {
	gone, err := perform(x, removeMembers, &pb.RemoveMembersRequest{Namespace: x.namespace, Key: x.key, Members: [][]byte{x.element}})
	return x.done(gone.GetRemoved() > 0, err)
}

func (x *exchange) getKeys() error {
	page, err := store{}.ScanKeys(x.r.Context(), &pb.ScanKeysRequest{Namespace: x.namespace, Page: x.page})
	return respond(x, listing{Cursor: cursorText(page.Cursor), Keys: jsonTexts(page.Keys)}, err)
}

func (x *exchange) getKey() error {
	key, err := perform(x, describeKey, &pb.DescribeKeyRequest{Namespace: x.namespace, Key: x.key})
	if !key.GetFound() {
		return x.done(false, err)
	}
	x.describe(key.Version, key.Ttl)
	return respond(x, map[string]string{"type": key.Type}, nil)
}

func (x *exchange) patchKey() error {
	if x.ttl == nil {
		return refuse(http.StatusBadRequest, "PATCH changes a key's TTL, and needs ?ttl=30s or, for never, ?ttl=-1")
	}
	key, err := perform(x, setTTL, &pb.SetTTLRequest{Namespace: x.namespace, Key: x.key, Ttl: x.ttl})
	return x.done(key.GetFound(), err)
}

func (x *exchange) command() error {
	body, err := readBody(x.w, x.r, maxMessageSize)
	if err != nil {
		return err
	}
	args, err := parseCommand(body)
	if err != nil {
		return refuse(http.StatusBadRequest, `the body must be a JSON array such as ["INCRBY", "visits", 2]: %v`, err)
	}
	response, err := store{}.Execute(x.r.Context(), &pb.ExecuteRequest{Namespace: x.namespace, Command: string(args[0]), Args: args[1:]})
	return respond(x, map[string]json.Marshaler{"result": jsonReply{response.GetReply()}}, err)
}
