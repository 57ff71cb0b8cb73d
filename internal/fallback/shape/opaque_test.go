package shape

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"testing"
)

type (
	// token hides itself from logs.
	token string
	// amount is rounded for people.
	amount struct{ Euros float64 }
	// status has no text for its zero, which means that it is not set.
	status int
	// box has only JSON to show its content.
	box[T any] struct{ content T }
)

func (token) MarshalText() ([]byte, error)    { return []byte("***"), nil }
func (t *token) UnmarshalText(b []byte) error { *t = token(b); return nil }

func (a amount) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%.2f", a.Euros), nil }

func (a *amount) UnmarshalText(b []byte) (err error) {
	a.Euros, err = strconv.ParseFloat(string(b), 64)
	return err
}

func (s status) MarshalText() ([]byte, error) {
	if s == 1 {
		return []byte("paid"), nil
	}
	return fmt.Appendf(nil, "status(%d)", int(s)), nil
}

func (s *status) UnmarshalText(b []byte) error {
	if string(b) != "paid" {
		return errors.New("no such status")
	}
	*s = 1
	return nil
}

func (b box[T]) MarshalJSON() ([]byte, error)     { return json.Marshal(b.content) }
func (b *box[T]) UnmarshalJSON(text []byte) error { return json.Unmarshal(text, &b.content) }

// Otherwise two keys would be one, and a caller would get another's answer.
func TestMethodsThatLoseSomethingAreNotTrusted(t *testing.T) {
	_, err := keyOf(t, struct{ User token }{"ada"})
	failsWith(t, err, "value.User: shape.token does not come back from its text methods as it was; give it a Codec")
	_, err = encode(t, []amount{{0.25}, {math.NaN()}, {0.125}})
	failsWith(t, err, "value[2]: shape.amount does not come back from its text methods as it was; give it a Codec")
	_, err = encode(t, status(2))
	failsWith(t, err, "value: shape.status cannot read its own text: no such status")
}

func TestAZeroThatItsMethodsCannotKeepComesBack(t *testing.T) {
	type order struct {
		Before, After status
		User          token
	}
	got, err := convert[order](t, order{After: 1})
	must(t, err)
	same(t, got, order{After: 1})
}

func TestTypeArgumentsArePartOfAnOpaqueName(t *testing.T) {
	d := compile[box[map[string][]*netip.Addr]](t, rules).CompareValue(compile[box[box[circle]]](t, rules).Shape())
	same(t, d.Conflicts, []string{"value: was box[box[circle]] as JSON, and is now box[map[string][]*Addr] as JSON"})
}
