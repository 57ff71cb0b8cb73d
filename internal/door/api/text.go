package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	strict "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/pb"
)

// A text is any bytes in JSON: a string if they are UTF-8, else an object with "base64".
type text []byte

type encodedText struct {
	Base64 *[]byte `json:"base64"`
}

func (t text) MarshalJSON() ([]byte, error) {
	if utf8.Valid(t) {
		return json.Marshal(string(t))
	}
	return json.Marshal(encodedText{(*[]byte)(&t)})
}

// parseCommand reads an array of texts and numbers. It does without encoding/json, which
// would quietly replace bytes that are not UTF-8.
func parseCommand(body []byte) (args [][]byte, err error) {
	if !jsontext.Value(body).IsValid() {
		return nil, errors.New("it is not JSON in UTF-8")
	}
	in := jsontext.NewDecoder(bytes.NewBuffer(body))
	if open, _ := in.ReadToken(); open.Kind() != '[' || in.PeekKind() == ']' {
		return nil, errors.New("it has no command")
	}
	for in.PeekKind() != ']' {
		if len(args) == request.MaxArgs {
			return nil, fmt.Errorf("it has more than %d items", request.MaxArgs)
		}
		arg, ok := readArgument(in)
		if !ok {
			return nil, fmt.Errorf(`item %d is no string, number or {"base64": "..."}`, len(args)+1)
		}
		args = append(args, arg)
	}
	return args, nil
}

func readArgument(in *jsontext.Decoder) (arg []byte, ok bool) {
	if kind := in.PeekKind(); kind == '"' || kind == '0' {
		token, err := in.ReadToken()
		return []byte(token.String()), err == nil
	}
	var encoded encodedText
	if err := strict.UnmarshalDecode(in, &encoded, strict.RejectUnknownMembers(true)); err != nil || encoded.Base64 == nil {
		return nil, false
	}
	return *encoded.Base64, true
}

// A jsonReply is null, a number, a text or an array, in which a map's keys and values alternate.
type jsonReply struct{ *pb.Reply }

func (r jsonReply) MarshalJSON() ([]byte, error) {
	items := func(list *pb.Replies) ([]byte, error) {
		return json.Marshal(convert(list.Items, func(item *pb.Reply) jsonReply { return jsonReply{item} }))
	}
	switch kind := r.GetKind().(type) {
	case *pb.Reply_Int:
		return json.Marshal(kind.Int)
	case *pb.Reply_Text:
		return text(kind.Text).MarshalJSON()
	case *pb.Reply_List:
		return items(kind.List)
	case *pb.Reply_Map:
		return items(kind.Map)
	default:
		return []byte("null"), nil
	}
}
