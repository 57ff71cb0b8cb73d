package access

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/door/audience"
)

type fixedUsers struct {
	audience.Broker
	m *layout.Map
}

func (fixedUsers) Execute(context.Context, []request.Request) {}

func (n fixedUsers) Map(context.Context) (*layout.Map, error) { return n.m, nil }

func gateWith(document string) *Gate {
	return NewGate(fixedUsers{m: &layout.Map{Registry: []layout.Document{{Name: string(Users), Revision: 1, Data: document}}}}, false)
}

func TestOnlyWritersKeepKeysLocked(t *testing.T) {
	users, _ := Users.Encode(map[string]User{"a": {Rights: Rights{Read: []string{"r"}, Write: []string{"w"}}, Token: hashToken("token")}})
	s, err := gateWith(users).Login(t.Context(), "", "token")
	if err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]uint64{"w GET k": 7, "r GET k": 0, "w DBSIZE": 0} {
		words := bytes.Fields([]byte(line))
		requests := []request.Request{{Commands: []request.Command{{Namespace: string(words[0]), Args: words[1:]}}, Hold: 7}}
		if s.Execute(t.Context(), requests); requests[0].Hold != want || requests[0].Reply != nil {
			t.Errorf("%s: %+v", line, requests[0])
		}
	}
}

func TestUsersThatCannotBeReadAdmitNobody(t *testing.T) {
	s, requests := gateWith("{").Anonymous(), make([]request.Request, 1)
	s.Execute(t.Context(), requests)
	if _, known := s.RightsNow(); known || !strings.Contains(string(requests[0].Reply), request.Unavailable) {
		t.Errorf("known is %v, and the reply %q", known, requests[0].Reply)
	}
}

// The key is the first 32 bytes of the vector in RFC 7914, section 11.
func TestAStoredPasswordStillMatches(t *testing.T) {
	const stored passwordHash = "pbkdf2-sha256 1 salt 55ac046e56e3089fec1691c22544b605f94185216dde0465e68b9d57c20dacbc"
	if !stored.matches("passwd") || stored.matches("passwe") || passwordHash("").matches("") {
		t.Error("the hash matches other than its password")
	}
}

func TestAnOldTokenDoesNotWaitBehindPasswords(t *testing.T) {
	g := gateWith(`{"format":1,"value":{"a":{"admin":true,"token":"00"}}}`)
	g.hashing <- struct{}{}
	for _, name := range []string{"", "a", DefaultUser} {
		if _, err := g.Login(ended, name, NewToken()); !errors.Is(err, ErrWrongSecret) {
			t.Errorf("as %q: %v", name, err)
		}
	}
}
