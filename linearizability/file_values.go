package linearizability

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	defaultNamespace = "0"
	// maxReplyDepth is how many arrays may lie one within another. The model needs three.
	maxReplyDepth = 16
)

var (
	errNotText    = errors.New(`want a string, a whole number or {"base64": "..."}`)
	errNotCommand = errors.New(`want an array such as ["GET", "k"], or {"namespace": "...", "args": [...]}`)
	errNotReply   = errors.New(`want null, a whole number, a string, an array, or an object with one of "status", "error" and "base64"`)
	errTooDeep    = fmt.Errorf("a reply nests more than %d arrays", maxReplyDepth)
)

// A fileText is any bytes: a string if they are UTF-8, and otherwise {"base64": ...}.
// A whole number stands for its digits, as it does in a Redis client.
type fileText string

type encodedText struct {
	Base64 *base64Text `json:"base64"`
}

func (t fileText) MarshalJSONTo(out *jsontext.Encoder) error {
	if utf8.ValidString(string(t)) {
		return out.WriteToken(jsontext.String(string(t)))
	}
	return json.MarshalEncode(out, encodedText{(*base64Text)(&t)})
}

func (t *fileText) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	switch in.PeekKind() {
	case '"':
		return json.UnmarshalDecode(in, (*string)(t))
	case '0':
		var n int64
		err := json.UnmarshalDecode(in, &n)
		*t = fileText(strconv.FormatInt(n, 10))
		return err
	case '{':
		var encoded encodedText
		if err := json.UnmarshalDecode(in, &encoded); err != nil {
			return err
		}
		if encoded.Base64 == nil {
			return errNotText
		}
		*t = fileText(*encoded.Base64)
		return nil
	default:
		return refuse(in, errNotText)
	}
}

// refuse returns why the next value will not do, unless it is not even JSON.
func refuse(in *jsontext.Decoder, why error) error {
	if err := in.SkipValue(); err != nil {
		return err
	}
	return why
}

type base64Text string

func (t base64Text) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, []byte(t)), nil
}

func (t *base64Text) UnmarshalText(encoded []byte) error {
	decoded, err := base64.StdEncoding.AppendDecode(nil, encoded)
	if err != nil {
		return fmt.Errorf("want standard base64 with padding: %w", err)
	}
	*t = base64Text(decoded)
	return nil
}

// A fileCommand is an array of texts, or an object if it is not in the default namespace.
type fileCommand Command

type placedCommand struct {
	Namespace *fileText  `json:"namespace"`
	Args      []fileText `json:"args"`
}

func (c fileCommand) MarshalJSONTo(out *jsontext.Encoder) error {
	args := convert(c.Args, func(arg string) fileText { return fileText(arg) })
	if c.Namespace == defaultNamespace {
		return json.MarshalEncode(out, args)
	}
	return json.MarshalEncode(out, placedCommand{(*fileText)(&c.Namespace), args})
}

func (c *fileCommand) UnmarshalJSONFrom(in *jsontext.Decoder) (err error) {
	var placed placedCommand
	switch in.PeekKind() {
	case '[':
		placed.Namespace, err = new(fileText(defaultNamespace)), json.UnmarshalDecode(in, &placed.Args)
	case '{':
		err = json.UnmarshalDecode(in, &placed)
	default:
		err = refuse(in, errNotCommand)
	}
	if err != nil || placed.Namespace == nil {
		return cmp.Or(err, errNotCommand)
	}
	*c = fileCommand{string(*placed.Namespace), convert(placed.Args, func(arg fileText) string { return string(arg) })}
	return nil
}

// A fileReply is the JSON value of its kind, or a taggedReply where JSON has none.
type fileReply Reply

type taggedReply struct {
	Status *fileText   `json:"status,omitzero"`
	Error  *fileText   `json:"error,omitzero"`
	Base64 *base64Text `json:"base64,omitzero"`
}

// IsZero reports whether there is no reply, which is not the same as a null.
func (r fileReply) IsZero() bool { return r.Kind == 0 }

func (r fileReply) MarshalJSONTo(out *jsontext.Encoder) error {
	if depth(Reply(r)) > maxReplyDepth {
		return errTooDeep
	}
	text := fileText(r.Text)
	switch r.Kind {
	case Null:
		return out.WriteToken(jsontext.Null)
	case Int:
		return out.WriteToken(jsontext.Int(r.Int))
	case Bulk:
		return text.MarshalJSONTo(out)
	case Status:
		return json.MarshalEncode(out, taggedReply{Status: &text})
	case Error:
		return json.MarshalEncode(out, taggedReply{Error: &text})
	case Array:
		return json.MarshalEncode(out, convert(r.Items, func(item Reply) fileReply { return fileReply(item) }))
	default:
		return fmt.Errorf("a reply has the invalid kind %d", r.Kind)
	}
}

func depth(r Reply) int {
	if r.Kind != Array {
		return 0
	}
	deepest := 0
	for _, item := range r.Items {
		deepest = max(deepest, depth(item))
	}
	return 1 + deepest
}

func (r *fileReply) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	reply, err := decodeReply(in, maxReplyDepth)
	*r = fileReply(reply)
	return err
}

func decodeReply(in *jsontext.Decoder, depthLeft int) (r Reply, err error) {
	switch in.PeekKind() {
	case 'n':
		r.Kind, err = Null, in.SkipValue()
	case '0':
		r.Kind, err = Int, json.UnmarshalDecode(in, &r.Int)
	case '"':
		r.Kind, err = Bulk, json.UnmarshalDecode(in, &r.Text)
	case '{':
		r, err = decodeTagged(in)
	case '[':
		r, err = decodeArray(in, depthLeft)
	default:
		err = refuse(in, errNotReply)
	}
	return r, err
}

func decodeTagged(in *jsontext.Decoder) (Reply, error) {
	var t taggedReply
	switch err := json.UnmarshalDecode(in, &t); {
	case err != nil:
		return Reply{}, err
	case t.Status != nil && t == (taggedReply{Status: t.Status}):
		return Reply{Kind: Status, Text: string(*t.Status)}, nil
	case t.Error != nil && t == (taggedReply{Error: t.Error}):
		return Reply{Kind: Error, Text: string(*t.Error)}, nil
	case t.Base64 != nil && t == (taggedReply{Base64: t.Base64}):
		return bulk(string(*t.Base64)), nil
	default:
		return Reply{}, errNotReply
	}
}

func decodeArray(in *jsontext.Decoder, depthLeft int) (Reply, error) {
	if depthLeft == 0 {
		return Reply{}, errTooDeep
	}
	if _, err := in.ReadToken(); err != nil {
		return Reply{}, err
	}
	var items []Reply
	for in.PeekKind() != ']' {
		item, err := decodeReply(in, depthLeft-1)
		if err != nil {
			return Reply{}, err
		}
		items = append(items, item)
	}
	_, err := in.ReadToken()
	return array(items), err
}

type duration time.Duration

func (d duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil {
		return fmt.Errorf(`%s is not a duration such as "250ms"`, quote(string(text)))
	}
	*d = duration(parsed)
	return nil
}
