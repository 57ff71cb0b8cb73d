package linearizability

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// A header is the first line of a history file.
type header struct {
	Version     int      `json:"version"`
	Skew        duration `json:"skew,omitzero"`
	ClocksWrong bool     `json:"clocks_wrong,omitzero"`
	MaxSteps    int      `json:"max_steps,omitzero"`
}

func newHeader(opts Options) header {
	return header{fileVersion, duration(opts.Skew), opts.ClocksWrong, opts.MaxSteps}
}

func decodeHeader(line []byte) (Options, error) {
	// The version comes first: another version may have other fields.
	var first struct {
		Version *int `json:"version"`
	}
	switch err := json.Unmarshal(line, &first); {
	case err != nil && bytes.ContainsRune(bytes.TrimSpace(line), '\r'):
		return Options{}, errors.New("lines must end with LF or CRLF, not with CR alone")
	case err != nil:
		return Options{}, fmt.Errorf("%w; %w", explain(err), errNoHeader)
	case first.Version == nil:
		return Options{}, errNoHeader
	case *first.Version != fileVersion:
		return Options{}, fmt.Errorf("the file has version %d, and this build reads only version %d", *first.Version, fileVersion)
	}
	var h header
	if err := json.Unmarshal(line, &h, json.RejectUnknownMembers(true)); err != nil {
		return Options{}, explain(err)
	}
	opts := Options{Skew: time.Duration(h.Skew), ClocksWrong: h.ClocksWrong, MaxSteps: h.MaxSteps}
	return opts, opts.validate()
}

// A record is the line of one operation. Pointers tell a missing field from a zero.
type record struct {
	Client       *int            `json:"client"`
	Call         *int64          `json:"call"`
	Return       *int64          `json:"return"`
	Command      *fileCommand    `json:"command,omitzero"`
	Transaction  []fileCommand   `json:"transaction,omitzero"`
	Conditions   []fileCondition `json:"conditions,omitzero"`
	AllOrNothing bool            `json:"all_or_nothing,omitzero"`
	Rehearse     bool            `json:"rehearse,omitzero"`
	Pipelined    bool            `json:"pipelined,omitzero"`
	Outcome      *fileOutcome    `json:"outcome,omitzero"`
	Reply        fileReply       `json:"reply,omitzero"`
	CallTime     time.Time       `json:"call_time,omitzero"`
	ReturnTime   time.Time       `json:"return_time,omitzero"`
}

type fileCondition struct {
	Command fileCommand `json:"command"`
	Want    fileReply   `json:"want"`
	Negated bool        `json:"negated,omitzero"`
}

func newRecord(op *Operation) (record, error) {
	if _, err := newEvent(op, 0); err != nil {
		return record{}, err
	}
	r := record{
		Client: &op.Client, Call: &op.Call, Return: &op.Return,
		AllOrNothing: op.Request.AllOrNothing, Rehearse: op.Request.Rehearse, Pipelined: op.Pipelined,
		Reply: fileReply(op.Reply), CallTime: op.CallTime.UTC(), ReturnTime: op.ReturnTime.UTC(),
	}
	if op.Request.Transaction {
		r.Transaction = convert(op.Request.Commands, func(c Command) fileCommand { return fileCommand(c) })
		if r.Transaction == nil {
			r.Transaction = []fileCommand{}
		}
	} else {
		r.Command = (*fileCommand)(&op.Request.Commands[0])
	}
	r.Conditions = convert(op.Request.Conditions, func(c Condition) fileCondition {
		return fileCondition{fileCommand(c.Command), fileReply(c.Want), c.Negated}
	})
	if op.Outcome != Answered || r.Reply.isRefusal() {
		r.Outcome = (*fileOutcome)(&op.Outcome)
	}
	return r, r.validate()
}

func decodeOperation(line []byte) (Operation, error) {
	var r record
	if err := json.Unmarshal(line, &r, json.RejectUnknownMembers(true)); err != nil {
		return Operation{}, explain(err)
	}
	if err := r.validate(); err != nil {
		return Operation{}, err
	}
	op := Operation{
		Client: *r.Client, Call: *r.Call, Pipelined: r.Pipelined,
		CallTime: r.CallTime, ReturnTime: r.ReturnTime,
		Outcome: r.outcome(), Reply: Reply(r.Reply),
		Request: Request{
			Commands:    convert(r.Transaction, func(c fileCommand) Command { return Command(c) }),
			Transaction: r.Transaction != nil, AllOrNothing: r.AllOrNothing, Rehearse: r.Rehearse,
			Conditions: convert(r.Conditions, func(c fileCondition) Condition {
				return Condition{Command(c.Command), Reply(c.Want), c.Negated}
			}),
		},
	}
	if r.Command != nil {
		op.Request.Commands = []Command{Command(*r.Command)}
	}
	if r.Return != nil {
		op.Return = *r.Return
	}
	_, err := newEvent(&op, 0)
	return op, err
}

func (r *record) outcome() Outcome {
	if r.Outcome == nil {
		return Answered
	}
	return Outcome(*r.Outcome)
}

// validate refuses to guess at a missing field: a wrong guess would be a wrong verdict.
func (r *record) validate() error {
	answered := r.outcome() == Answered
	switch {
	case r.Client == nil:
		return errors.New(`"client" is missing`)
	case r.Call == nil:
		return errors.New(`"call" is missing`)
	case (r.Command == nil) == (r.Transaction == nil):
		return errors.New(`an operation needs either "command" or "transaction"`)
	case slices.ContainsFunc(r.Conditions, func(c fileCondition) bool { return c.Want.IsZero() }):
		return errors.New(`a condition has no "want"`)
	case answered && r.Reply.IsZero():
		return errors.New(`"reply" is missing; if none came, write "outcome": "unknown"`)
	case answered && r.Return == nil:
		return errors.New(`"return" is missing; if no reply came, write "outcome": "unknown"`)
	case answered && r.ReturnTime.IsZero() && r.CallTime.After(r.ReturnTime):
		return errors.New(`"return_time" is missing beside "call_time"`)
	case r.Outcome == nil && r.Reply.isRefusal():
		return fmt.Errorf(`the error %s needs an "outcome": "unknown" or "not-applied"`, firstWord(r.Reply.Text))
	default:
		return nil
	}
}

// isRefusal reports whether the reply is one of the store's errors that no command gives.
func (r fileReply) isRefusal() bool {
	return r.Kind == Error && slices.Contains([]string{"UNCERTAIN", "UNAVAILABLE", "OOM"}, firstWord(r.Text))
}

type fileOutcome Outcome

var outcomeNames = []string{Answered: "answered", NotApplied: "not-applied", Unknown: "unknown"}

func (o fileOutcome) MarshalText() ([]byte, error) { return []byte(outcomeNames[o]), nil }

func (o *fileOutcome) UnmarshalText(name []byte) error {
	if *o = fileOutcome(slices.Index(outcomeNames, strings.ToLower(string(name)))); *o < 0 {
		return fmt.Errorf("%s is not one of %q", quote(string(name)), outcomeNames)
	}
	return nil
}

// convert returns nil for no items.
func convert[From, To any](items []From, each func(From) To) (converted []To) {
	for _, item := range items {
		converted = append(converted, each(item))
	}
	return converted
}
